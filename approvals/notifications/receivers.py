"""Who hears of what: the receivers that the policy lists, and the people who asked for e-mail."""

from abc import ABC, abstractmethod

from django.conf import settings
from django.db.models import QuerySet

from accounts.models import Role, User
from approvals.authority import obstacle
from approvals.notifications.channels import chat, mail, webhook
from approvals.notifications.messages import Message
from approvals.notifications.models import Notice, Subscription
from approvals.notifications.news import News
from ledger.canonical import digest
from plans.core import teams, wording
from plans.core.policy import Notify, Policy
from plans.core.quorum import Guest


class Receiver(ABC):
    key: str  # names it in the database, and tells nothing of its address
    line: str
    name: str
    scope: str  # what it hears of, in words

    @abstractmethod
    def hears(self, notice: Notice, news: News) -> bool: ...

    def sees_plan(self, news: News) -> bool:
        """If not, it hears only of gates at which a rule asks for it."""
        return True

    @abstractmethod
    def send(self, message: Message) -> None:
        """Raises `Undelivered`."""


class Listed(Receiver):
    """An address under the policy's `notify`. Entries that share it are one receiver, and get one message."""

    kind: str

    def __init__(self, position: int, entries: list[Notify]) -> None:
        self.entry, self.entries = entries[0], entries
        groups = [entry.group for entry in entries if entry.group] if all(e.group for e in entries) else []
        # Not its position: after a change of policy, that could send one group's message to another.
        self.key = self.line = digest([self.entry.apprise, self.entry.webhook])[:32]
        self.name = f"{self.kind} (entry {position})"
        whose = f"Gates that {wording.series(groups, joiner='or')} may decide" if groups else "Every gate"
        self.scope = f"{whose}{', also on closing' if any(e.closed for e in entries) else ''}, and stuck plans"

    def hears(self, notice: Notice, news: News) -> bool:
        gate = notice.gate
        entries = (entry for entry in self.entries if entry.closed or notice.type != Notice.Type.CLOSED)
        for groups in ([entry.group] if entry.group else [] for entry in entries):
            if not teams.may_read(news.policy, news.plan.agents, groups):
                continue
            if gate is None or not groups:
                return True
            counted = groups if teams.on_team(news.policy, news.plan.agents, groups) else Guest(groups)
            if any(requirement.admits(counted, gate.age(news.now)) for requirement in gate.requirements):
                return True
        return False


class Webhook(Listed):
    """A program, which is told even of what has been settled since."""

    kind = "Webhook"

    def send(self, message: Message) -> None:
        assert self.entry.webhook
        assert self.entry.secret
        webhook.send(self.entry.webhook, self.entry.secret, message)


class Chat(Listed):
    kind = "Chat"

    def hears(self, notice: Notice, news: News) -> bool:
        return news.still_waits(notice) and super().hears(notice, news)

    def send(self, message: Message) -> None:
        assert self.entry.apprise
        chat.send(self.entry.apprise, message)


class Subscriber(Receiver):
    line = "mail"
    scope = "Their own choice of events"

    def __init__(self, subscription: Subscription) -> None:
        self.subscription, self.person = subscription, subscription.person
        self.key = self.key_of(self.person)
        self.name = f"E-mail to {self.person.name}"

    @staticmethod
    def key_of(person: User) -> str:
        return f"person:{person.pk}"

    def hears(self, notice: Notice, news: News) -> bool:
        if notice.topic not in self.subscription.topics or not news.still_waits(notice):
            return False
        gate = notice.gate
        if gate is None:
            return self.sees_plan(news)
        return not (
            (gate.pk, self.person.pk) in news.decided
            or obstacle(self.person, gate, news.policy, news.now, news.active_writer)
        )

    def sees_plan(self, news: News) -> bool:
        return news.plan.is_visible_to(self.person, news.policy)

    def send(self, message: Message) -> None:
        mail.send(self.subscription.address, message)


def listed(policy: Policy) -> list[Listed]:
    by_address: dict[tuple[str | None, str | None], tuple[int, list[Notify]]] = {}
    for position, entry in enumerate(policy.notify, 1):
        by_address.setdefault((entry.apprise, entry.webhook), (position, []))[1].append(entry)
    return [(Chat if apprise is not None else Webhook)(*found) for (apprise, _), found in by_address.items()]


def everyone(policy: Policy) -> dict[str, Receiver]:
    receivers = [*listed(policy), *map(Subscriber, _subscriptions().select_related("person"))]
    return {receiver.key: receiver for receiver in receivers}


def anyone_listens(policy: Policy) -> bool:
    return bool(policy.notify) or (settings.EMAIL_ENABLED and _subscriptions().exists())


def _subscriptions() -> QuerySet[Subscription]:
    return Subscription.objects.filter(person__is_active=True, person__role__in=(Role.REVIEWER, Role.ADMIN))
