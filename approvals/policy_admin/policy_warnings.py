"""What a valid policy may still have wrong. None of it refuses the policy, which comes before its users."""

from collections.abc import Iterator

from django.conf import settings

from accounts.models import Role, User
from approvals.notifications.channels import webhook
from approvals.notifications.models import Silence
from approvals.notifications.receivers import listed
from approvals.policy_admin.literal_credentials import literal_credentials
from approvals.policy_admin.set_value import undone_values
from ledger.english import english
from plans.core.base.problems import Path, Problem, suggestion
from plans.core.evaluation import quorum
from plans.core.evaluation.quorum import DEFAULT_EXPIRY
from plans.core.evaluation.review import reviews_lone_call
from plans.core.policy.document import Escalation, GateDefaults, Policy, Require


def policy_warnings(policy: Policy, text: str = "", replaces: Policy | None = None) -> list[Problem]:
    faults = [*_unknown_agents(policy), *_empty_groups(policy), *_webhook_faults(policy), *_deaf_receivers(policy)]
    faults += [*_idle_rules(policy), *_late_levels(policy), *(undone_values(replaces, policy) if replaces else ())]
    return [*faults, *_unmet_rules(policy), *_chat_alone(policy), *literal_credentials(policy, text)]


def _unknown_agents(policy: Policy) -> Iterator[Problem]:
    users = dict(User.objects.order_by("name").values_list("name", "role"))
    unlisted = [name for name in users if name not in policy.agents]
    for name in policy.agents:
        if name not in users:
            # Only so many are compared, so the likeliest go first.
            hint = suggestion(name, sorted(unlisted, key=lambda other: users[other] != "agent"))
            message = english("No user is named '{name}', so this entry limits nobody.").format(name=name) + hint
            yield _warning("unknown_agent", message, ("agents", name))
        for index, delegate in enumerate(policy.delegates_of(name)):
            if delegate not in users:
                message = english("No user is named '{name}', so nobody can take its steps.").format(name=delegate)
                message += suggestion(delegate, list(users))
                yield _warning("unknown_agent", message, ("agents", name, "delegates_to", index))
    for index, rule in enumerate(policy.rules):
        for name in rule.agent:
            if name not in users:
                message = english("No user is named '{name}', so this rule is not about them.").format(
                    name=name
                ) + suggestion(name, users)
                yield _warning("unknown_agent", message, ("rules", index, "agent"))
        for name in rule.except_agent:
            if name not in users:
                message = english("No user is named '{name}', so this excepts nobody.").format(name=name) + suggestion(
                    name, users
                )
                yield _warning("unknown_agent", message, ("rules", index, "except_agent"))


def _empty_groups(policy: Policy) -> Iterator[Problem]:
    known = {group for user in User.objects.filter(is_active=True) for group in user.groups}
    if settings.PLANGATE_OIDC:  # its people get an account only when they first sign in
        known |= {ours for _, ours in settings.PLANGATE_OIDC.groups}
    for path, group in _groups_named(policy):
        if group and group not in known:
            message = english("No active user is in the group '{group}'.").format(group=group) + suggestion(
                group, sorted(known)
            )
            yield _warning("unknown_group", message, path)


def _unmet_rules(policy: Policy) -> Iterator[Problem]:
    if settings.PLANGATE_OIDC:  # its people get an account only when they first sign in
        return
    people = list(User.objects.filter(is_active=True).exclude(role=Role.AGENT))
    for index, rule in enumerate(policy.rules):
        if not (require := rule.require):
            continue
        groups = {require.group, *(level.group for level in require.escalate)}
        members = [person for person in people if not require.group or not groups.isdisjoint(person.groups)]
        needs_key = set(require.via or ()) == {"passkey"}
        able = sum(person.is_reviewer and (not needs_key or person.has_confirmed_passkey) for person in members)
        if members and able < require.quorum:  # with no member at all, the warning is of the group
            who = english("the reviewers")
            if require.group:
                who = english("the reviewers in {group}").format(group=require.group)
            if needs_key:
                who += " " + quorum.AUTH_METHOD_WORDS["passkey"]
            message = english(
                "Nobody can meet this rule today. It needs {quorum} of {who!s}, who number {able}."
            ).format(quorum=require.quorum, who=who, able=able)
            yield _warning("cannot_be_met", message, ("rules", index, "require"))


def _idle_rules(policy: Policy) -> Iterator[Problem]:
    """A condition seems to say that other calls run, and the policy may stop those for another reason."""
    for index, rule in enumerate(policy.rules):
        if not (rule.when and rule.require and rule.tool and rule.require.as_json().keys() <= {"allowances"}):
            continue
        tools = [policy.tool(name) for name in rule.tool]
        if all(tool.risk == "high" for tool in tools):
            message = english(
                "This rule has no effect, since every call of a `high` tool waits for a reviewer. Rate it `write`."
            )
        elif all(
            reviews_lone_call(policy, agent, tool) for tool in tools for agent in rule.agent or ["", *policy.agents]
        ):
            message = english(
                "This rule has no effect for an agent that asks call by call, since `review` stops each "
                "such call anyway. To ask only when the rule applies, give the tool `review_calls: "
                "false`."
            )
        else:
            continue
        yield _warning("no_effect", message, ("rules", index))


def _levels(policy: Policy) -> Iterator[tuple[Path, Escalation, float]]:
    """Every level of escalation, with the age at which its gate expires."""
    places: dict[Path, Require | GateDefaults] = {
        ("rules", index, "require"): rule.require for index, rule in enumerate(policy.rules) if rule.require
    }
    places["gate_defaults",] = policy.gate_defaults
    for path, terms in places.items():
        for index, level in enumerate(terms.escalate):
            yield (*path, "escalate", index), level, terms.expires or DEFAULT_EXPIRY


def _late_levels(policy: Policy) -> Iterator[Problem]:
    for path, level, expires in _levels(policy):
        if level.after >= expires:
            message = english("The gate expires before it would escalate to {group}.").format(group=level.group)
            yield _warning("no_effect", message, (*path, "after"))


def _groups_named(policy: Policy) -> Iterator[tuple[Path, str | None]]:
    for index, rule in enumerate(policy.rules):
        if require := rule.require:
            yield ("rules", index, "require", "group"), require.group
    yield from (((*path, "group"), level.group) for path, level, _ in _levels(policy))
    yield from ((("values", name, "set_by"), named.set_by) for name, named in policy.values.items())
    for index, entry in enumerate(policy.notify):
        yield ("notify", index, "group"), entry.group
    for name, agent in policy.agents.items():
        yield from ((("agents", name, "seen_by"), group) for group in agent.seen_by or ())
    yield from ((("agent_defaults", "seen_by"), group) for group in policy.agent_defaults.seen_by or ())


def _deaf_receivers(policy: Policy) -> Iterator[Problem]:
    for index, entry in enumerate(policy.notify):
        if entry.group is None and policy.agent_defaults.seen_by is not None:
            message = english("Every agent has a `seen_by`, so a receiver with no `group` hears of nothing.")
            yield _warning("hears_nothing", message, ("notify", index))


def _chat_alone(policy: Policy) -> Iterator[Problem]:
    for index, rule in enumerate(policy.rules):
        if rule.require and set(rule.require.via or ()) == {"chat"}:
            message = english(
                "With chat alone, nobody can approve a call that a message cannot show whole. List another way."
            )
            yield _warning("chat_alone", message, ("rules", index, "require", "via"))


def _webhook_faults(policy: Policy) -> Iterator[Problem]:
    for index, entry in enumerate(policy.notify):
        if entry.secret and (fault := webhook.secret_fault(entry.secret)):
            yield _warning("weak_secret", fault, ("notify", index, "secret"))
    switched_off = Silence.objects.switched_off()
    for receiver in listed(policy):
        if receiver.line in switched_off:
            message = english(
                "This webhook answered 410, and is sent nothing. A test from Notifications turns it on again."
            )
            yield _warning("webhook_gone", message, ("notify", policy.notify.index(receiver.entry), "webhook"))


def _warning(code: str, message: str, path: Path) -> Problem:
    return Problem(code, message, path, severity="warning")
