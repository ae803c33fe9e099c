"""A reviewer changes one of the policy's named values. The policy names the group and the range."""

from collections.abc import Iterator
from typing import Any

from django.core.exceptions import PermissionDenied
from django.http import Http404

from accounts.models import Passkey, Role, User
from accounts.passkeys.ceremonies import Signature
from approvals.policy_admin.actions import required_why
from approvals.policy_admin.policy_text import PolicyText
from ledger.assertions import Statement
from ledger.db.transactions import lock, writing
from ledger.english import english
from plans.core.analysis.policy_tests import load_tested
from plans.core.base.problems import Problem
from plans.core.evaluation import quorum
from plans.core.evaluation.quorum import Requirement
from plans.core.policy.document import Policy
from plans.core.policy.named_values import NamedValue, in_words
from plans.errors import Conflict, Unproven, Unusable
from plans.models import PolicyVersion
from plans.models.in_force import InForce, in_force, numbered
from plans.runtime.actions.apply_policy import put_in_force


def may_set(person: User, named: NamedValue) -> bool:
    return person.is_reviewer and named.set_by in person.groups


def settable(person: User, policy: Policy, name: str) -> NamedValue:
    person.require(english("change a value of the policy"), Role.REVIEWER)
    if (named := policy.values.get(name)) is None:
        raise Http404("The policy has no such value.")
    if not may_set(person, named):
        who = named.set_by
        raise PermissionDenied(
            english("Only reviewers in {who} may change this value.").format(who=who)
            if who
            else english("It has no `set_by`, so only those who edit the policy may change this value.")
        )
    return named


def auth_methods_of(policy: Policy, name: str) -> frozenset[str]:
    """Those that every rule which reads the value accepts. To change the value is to decide for many calls."""
    reading = (rule for rule in policy.rules if name in rule.values and rule.require)
    return quorum.DEFAULT_AUTH_METHODS.intersection(*(Requirement.of(rule, "").auth_methods for rule in reading))


def with_value(current: InForce, name: str, value: Any) -> tuple[Policy, str]:
    """The policy and its text with this value. Raises InvalidDocument if one of its examples then fails."""
    if cause := current.policy.values[name].misfit(value):
        raise Unusable("out_of_range", cause)
    text = PolicyText(current.text)
    text.put(["values", name, "value"], value)
    return load_tested(text.finished().encode()), text.text


def statement_to_sign(base: int, name: str, value: Any) -> Statement:
    return {"type": "value", "policy": base, "name": name, "value": value}


def set_value(
    person: User, name: str, value: Any, why: str, base: int | None = None, signature: Signature | None = None
) -> InForce:
    """`base` is the number of the policy whose trial they saw. With none, it is the one in force."""
    while True:
        current = in_force()
        named = settable(person, current.policy, name)
        if base not in (None, current.number):
            raise Conflict(
                "stale_policy",
                english("Policy v{number} has been applied since you opened this.").format(number=current.number),
            )
        (policy, text), why = with_value(current, name, value), required_why(why)
        with writing(urgent=True):
            lock("policy")
            if in_force().number != current.number:
                continue
            settable(User.objects.get(pk=person.pk), current.policy, name)  # they may have left the group meanwhile
            proof = _proof(person, current, name, value, signature)
            return current if value == named.value else put_in_force(policy, text, why, person, value=name, **proof)


def _proof(person: User, current: InForce, name: str, value: Any, signature: Signature | None) -> dict[str, Any]:
    proof: dict[str, Any] = {"via": person.via, "vouchers": list(person.vouchers)}
    if signature:
        key = Passkey.objects.get(pk=signature.key.pk)
        assertion = signature.of(statement_to_sign(current.number, name, value))
        if assertion and key.counts and key.user_id == person.pk:
            proof |= {"via": "passkey", "passkey": assertion}
    if proof["via"] not in (accepted := auth_methods_of(current.policy, name)):
        raise Unproven(
            english("Because of the rules that read it, this value can be changed only {how!s}.").format(
                how=quorum.in_words(accepted)
            )
            if accepted
            else english("Because of the rules that read it, this value can be changed only by editing the policy.")
        )
    return proof


def undone_values(current: Policy, new: Policy) -> Iterator[Problem]:
    """A file that was written before a person changed a value would silently put the old one back."""
    for name, named in current.values.items():
        if name not in new.values or new.values[name].value == named.value:
            continue
        last = PolicyVersion.objects.filter(value_set=name).select_related("author").order_by("number").last()
        if last and numbered(last.number).policy.values[name].value == named.value:
            message = english(
                "This undoes a change by {author}, who set {name} to {named!s} in v{number}. The text has {values!s}."
            ).format(
                author=last.author,
                name=name,
                named=in_words(named.value),
                number=last.number,
                values=in_words(new.values[name].value),
            )
            yield Problem("undoes_value", message, ("values", name, "value"), severity="warning")
