"""Who hears of what: the receivers that the policy lists, and the people who asked for e-mail."""

from abc import ABC, abstractmethod
from datetime import datetime

from django.conf import settings
from django.db.models import QuerySet
from django.utils.translation import gettext, gettext_lazy

from accounts.models import Role, User
from approvals.notifications import messages
from approvals.notifications.channels import chat, mail, slack, webhook
from approvals.notifications.messages import Message
from approvals.notifications.models import Delivery, Notice, Post, Subscription
from approvals.notifications.payload import Payload
from approvals.notifications.slack import blocks, posts
from ledger.canonical import digest
from ledger.db.transactions import writing
from plans import wording
from plans.core.evaluation import teams
from plans.core.evaluation.quorum import Guest
from plans.core.policy.document import LANGUAGES, Notify, Policy
from plans.models import Gate
from plans.queries.authority import why_cannot_decide
from plans.wording import Words

# Slack takes about one message a second in a channel. A batch's other gates share one message.
MOST_POSTS = 10


class Receiver(ABC):
    key: str  # names it in the database, and tells nothing of its address
    line: str
    name: str
    scope: Words  # what it hears of
    language = "en"

    @abstractmethod
    def hears(self, notice: Notice, payload: Payload) -> bool: ...

    def sees_plan(self, payload: Payload) -> bool:
        """If not, it hears only of gates at which a rule asks for it."""
        return True

    def parts(self, payload: Payload) -> list[Post | None]:
        """One for each delivery that the news needs: a gate's own post, or None for a message about the rest."""
        return [None] if any(self.hears(notice, payload) for notice in payload.notices) else []

    def compose(self, delivery: Delivery, policy: Policy) -> Message | None:
        """Asked at every attempt: a gate may have been decided since, or a person may have left its group."""
        batch = delivery.batch
        if batch.plan_id is None:
            return messages.test(delivery)
        payload = Payload.load(batch.plan_id, batch.notices.all(), policy)
        notices = [notice for notice in payload.notices if self.hears(notice, payload)]
        return messages.about(delivery, payload, notices, sees_plan=self.sees_plan(payload)) if notices else None

    @abstractmethod
    def send(self, message: Message) -> str | None:
        """Returns the receiver's id for the message, if it has one. Raises `Undelivered`."""

    def note_sent(self, delivery: Delivery, id: str | None) -> None:
        return None


class Listed(Receiver):
    """An address under the policy's `notify`. Entries that share it are one receiver, and get one message."""

    kind: Words

    def __init__(self, position: int, entries: list[Notify]) -> None:
        self.entry, self.entries = entries[0], entries
        groups = [entry.group for entry in entries if entry.group] if all(e.group for e in entries) else []
        # Not its position: after a change of policy, that could send one group's message to another.
        self.key = self.line = digest([self.entry.apprise, self.entry.webhook])[:32]
        self.name = gettext("{kind} (entry {position})").format(kind=self.kind, position=position)
        self.language = next((LANGUAGES[entry.language.lower()] for entry in entries if entry.language), "en")
        if any(entry.closed for entry in entries):
            of_groups = gettext("Gates that {whom} may decide, also on closing, and stuck plans")
            of_all = gettext("Every gate, also on closing, and stuck plans")
        else:
            of_groups = gettext("Gates that {whom} may decide, and stuck plans")
            of_all = gettext("Every gate, and stuck plans")
        self.scope = of_groups.format(whom=wording.series(groups, joiner="or")) if groups else of_all

    def hears(self, notice: Notice, payload: Payload) -> bool:
        entries = [entry for entry in self.entries if entry.closed or notice.type != Notice.Type.CLOSED]
        if notice.type == Notice.Type.UNATTENDED:
            return payload.still_waits(notice) and any(
                self._concerns(notice.gate, payload, [entry for entry in entries if entry.group == group], at)
                for at, group in [(payload.now, None), *payload.next_levels[notice.gate_id]]
            )
        return notice.type != Notice.Type.DECIDED and self._concerns(notice.gate, payload, entries)

    @staticmethod
    def _concerns(gate: Gate | None, payload: Payload, entries: list[Notify], at: datetime | None = None) -> bool:
        """Whether one of the entries is for people who may read the plan, and decide the gate now or `at` that time."""
        for groups in ([entry.group] if entry.group else [] for entry in entries):
            if not teams.may_read(payload.policy, payload.plan.agents, groups):
                continue
            if gate is None or not groups:
                return True
            counted = groups if teams.on_team(payload.policy, payload.plan.agents, groups) else Guest(groups)
            if any(requirement.admits(counted, gate.age(at or payload.now)) for requirement in gate.requirements):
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
    kind = gettext_lazy("Chat")

    def hears(self, notice: Notice, payload: Payload) -> bool:
        return payload.still_waits(notice) and super().hears(notice, payload)

    def send(self, message: Message) -> None:
        assert self.entry.apprise
        chat.send(self.entry.apprise, message)


class Slack(Listed):
    """A channel in which each gate has a post of its own. Reminders and stalls come as they do in any chat."""

    kind = "Slack"
    _REMINDERS = (Notice.Type.REOPENED, Notice.Type.ESCALATED, Notice.Type.EXPIRING)

    def __init__(self, position: int, entries: list[Notify]) -> None:
        super().__init__(position, entries)
        self.channel = str(self.entry.slack)
        self.key = self.line = self.key_of(self.channel)

    @staticmethod
    def key_of(channel: str) -> str:
        return digest(["slack", channel])[:32]

    @classmethod
    def former(cls, channel: str) -> "Slack":
        """One that has left the policy. It hears of nothing, and its posts are still closed and deleted."""
        receiver = cls(0, [Notify(slack=channel)])
        receiver.entries, receiver.name = [], gettext("Slack (a former channel)")
        return receiver

    def hears(self, notice: Notice, payload: Payload) -> bool:
        post = payload.posts.get((notice.gate_id, self.channel))
        is_reminder = post and notice.type in self._REMINDERS and notice.created_at > post.created_at
        is_untold = post is None or is_reminder or notice.type == Notice.Type.UNATTENDED
        return is_untold and payload.still_waits(notice) and super().hears(notice, payload)

    def parts(self, payload: Payload) -> list[Post | None]:
        gates = dict.fromkeys(notice.gate_id for notice in payload.notices)
        known = {pk: post for pk in gates if (post := payload.posts.get((pk, self.channel)))}
        news = [notice for notice in payload.notices if self.hears(notice, payload)]
        # A post has buttons, and the next level may not decide yet.
        heard = dict.fromkeys(notice.gate_id for notice in news if notice.type != Notice.Type.UNATTENDED)
        firsts = [pk for pk in heard if pk and pk not in known][:MOST_POSTS]
        new = [Post(plan=payload.plan, gate_id=pk, channel=self.channel, created_at=payload.now) for pk in firsts]
        has_more = len(heard) > len(new) or any(notice.type == Notice.Type.UNATTENDED for notice in news)
        return [*known.values(), *new, *([None] if has_more else [])]

    def compose(self, delivery: Delivery, policy: Policy) -> Message | None:
        if (post := delivery.post) is None:
            message = super().compose(delivery, policy)
            return message and self._message(delivery, "", message.title, [blocks.words(message.text, message.title)])
        if (gate := post.gate) is None:
            return self._message(delivery, post.ts, "", []) if post.ts else None
        payload = Payload.load(post.plan_id, Notice.objects.none(), policy)
        gate.plan = payload.plan
        may_read = self._concerns(gate if gate.is_open else None, payload, self.entries)
        if not (post.ts or (gate.is_open and may_read)):
            return None
        return self._message(delivery, post.ts, *posts.draw(gate, payload, may_read=may_read))

    @staticmethod
    def _message(delivery: Delivery, ts: str, title: str, drawn: list[blocks.Block]) -> Message:
        return Message(delivery.pk, title, "", {"ts": ts, "blocks": drawn})

    def send(self, message: Message) -> str:
        return slack.put(self.channel, title=message.title, **message.payload)

    def note_sent(self, delivery: Delivery, id: str | None) -> None:
        if (post := delivery.post) and not (post.gate_id and post.ts):
            with writing():
                row = Post.objects.filter(pk=post.pk)
                if post.gate_id:
                    row.update(ts=id)
                else:
                    row.delete()


class Subscriber(Receiver):
    line = "mail"
    scope = gettext_lazy("Their own choice of events")

    def __init__(self, subscription: Subscription) -> None:
        self.subscription, self.person = subscription, subscription.person
        self.key = self.key_of(self.person)
        self.name, self.language = (
            gettext("E-mail to {person}").format(person=self.person.name),
            self.person.language or "en",
        )

    @staticmethod
    def key_of(person: User) -> str:
        return f"person:{person.pk}"

    def hears(self, notice: Notice, payload: Payload) -> bool:
        if self.person.is_away or notice.topic not in self.subscription.topics or not payload.still_waits(notice):
            return False
        gate = notice.gate
        if gate is None:
            return self.sees_plan(payload)
        if notice.type == Notice.Type.UNATTENDED:
            return self.person.is_admin or self._is_next_at(gate, payload)
        return not (
            (gate.pk, self.person.pk) in payload.decided
            or why_cannot_decide(self.person, gate, payload.policy, payload.now, payload.active_writer)
        )

    def _is_next_at(self, gate: Gate, payload: Payload) -> bool:
        """A level outside the plan's team sees the gate only once it escalates, and is told nothing before."""
        groups = self.person.groups
        return (self.sees_plan(payload) or not set(groups).isdisjoint(gate.invited)) and any(
            group in groups and not why_cannot_decide(self.person, gate, payload.policy, at, payload.active_writer)
            for at, group in payload.next_levels[gate.pk]
        )

    def sees_plan(self, payload: Payload) -> bool:
        return payload.plan.is_visible_to(self.person, payload.policy)

    def send(self, message: Message) -> None:
        mail.send(self.subscription.address, message)


def listed(policy: Policy) -> list[Listed]:
    by_address: dict[tuple[type[Listed], str | None], tuple[int, list[Notify]]] = {}
    for position, entry in enumerate(policy.notify, 1):
        kind = Slack if entry.slack else Chat if entry.apprise is not None else Webhook
        by_address.setdefault((kind, entry.slack or entry.apprise or entry.webhook), (position, []))[1].append(entry)
    return [kind(*found) for (kind, _), found in by_address.items()]


def everyone(policy: Policy) -> dict[str, Receiver]:
    posted_in = Post.objects.values_list("channel", flat=True).distinct() if uses_slack(policy) else ()
    subscribers = map(Subscriber, _subscriptions().select_related("person"))
    # A channel that is still listed takes the place of its former self.
    return {receiver.key: receiver for receiver in (*map(Slack.former, posted_in), *listed(policy), *subscribers)}


def language_of_channel(policy: Policy, channel: str) -> str:
    return next((each.language for each in listed(policy) if each.entry.slack == channel), "en")


def uses_slack(policy: Policy) -> bool:
    return bool(settings.PLANGATE_SLACK) or any(entry.slack for entry in policy.notify)


def anyone_listens(policy: Policy) -> bool:
    return bool(policy.notify or settings.PLANGATE_SLACK) or (settings.EMAIL_ENABLED and _subscriptions().exists())


def _subscriptions() -> QuerySet[Subscription]:
    return Subscription.objects.filter(person__is_active=True, person__role__in=(Role.REVIEWER, Role.ADMIN))


def subscribers_at(address: str, **_: object) -> list[int]:
    """Receives `signals.address_sought`."""
    return list(Subscription.objects.filter(address__iexact=address).values_list("person", flat=True))
