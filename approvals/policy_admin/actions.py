"""Applying an admin's text, at once or when a second admin agrees. Only the policy in force says which."""

from django.core.exceptions import PermissionDenied
from django.utils import timezone

from accounts.credentials import hands
from accounts.models import User
from approvals.policy_admin.merge import clashes
from approvals.policy_admin.operator_only import forbidden_changes
from ledger.append import record
from ledger.canonical import digest
from ledger.db.transactions import lock, writing
from ledger.english import english
from plans.core.analysis.policy_tests import load_tested
from plans.core.analysis.weakened_methods import weakened_rules
from plans.core.base import formatting
from plans.core.base.parsing import with_lines
from plans.core.base.problems import InvalidDocument, Problem
from plans.core.evaluation import secret_refs
from plans.core.policy.document import Policy
from plans.errors import Conflict, Unusable
from plans.models import PolicyProposal
from plans.models.in_force import InForce, in_force
from plans.runtime.actions.apply_policy import put_in_force

LONGEST_WHY = 1000


def require_editor(admin: User, policy: Policy) -> None:
    admin.require(english("edit the policy"))
    if policy.edited_by == "nobody":
        raise PermissionDenied(
            english("This policy changes only from the command line. Its `edited_by` can let admins edit it.")
        )


def needs_second_admin(current: Policy, new: Policy) -> bool:
    """Even under `one_admin`, or a stolen sign-in could edit away the passkey that a rule asks for."""
    return current.edited_by != "one_admin" or bool(weakened_rules(current, new))


def checked(text: str, current: Policy) -> Policy:
    """The text as a policy that an admin may put in place of this one. Raises InvalidDocument."""
    if lines := clashes(text):
        message = english("You both changed this. Keep what should stay, and delete the three marks.")
        raise InvalidDocument(*(Problem("clash", message, line=line) for line in lines))
    policy = load_tested(text.encode())
    if problems := list(forbidden_changes(current, policy)):
        raise InvalidDocument(*with_lines(problems, text.encode()))
    return policy


def required_why(why: str) -> str:
    if not 0 < len(why.strip()) <= LONGEST_WHY:
        raise Unusable(
            "why_required",
            english("Say why, in up to {most:,} characters. It is kept with the version.").format(most=LONGEST_WHY),
        )
    return secret_refs.redacted(why.strip())  # everyone reads it, and the ledger keeps it for good


def submit(admin: User, text: str, base: int, why: str) -> InForce | PolicyProposal:
    """`base` is the number of the policy that they edited."""
    policy, why = checked(text, _still_in_force(admin, base).policy), required_why(why)
    with writing(urgent=True):
        lock("policy")
        if not needs_second_admin(_still_in_force(admin, base).policy, policy):
            return put_in_force(policy, text, why, admin)
        proposal = PolicyProposal.objects.create(
            base=base, text=text, author=admin, vouchers=list(admin.vouchers), why=why, created_at=timezone.now()
        )
        record("policy.proposed", admin.name, proposal=proposal.pk, base=base, hash=digest(policy.as_json()), why=why)
    return proposal


def agree(admin: User, proposal: PolicyProposal) -> InForce:
    policy = checked(proposal.text, _still_in_force(admin, proposal.base).policy)
    with writing(urgent=True):
        lock("policy")
        _still_in_force(admin, proposal.base)
        proposal = _standing(proposal)
        if cause := obstacle_to_agreeing(admin, proposal):
            raise PermissionDenied(cause)
        proposal.delete()
        return put_in_force(policy, proposal.text, proposal.why, proposal.author, admin)


def withdraw(admin: User, proposal: PolicyProposal) -> None:
    """Any admin may, since it changes nothing."""
    admin.require(english("withdraw a proposal"))
    with writing(urgent=True):
        lock("policy")
        record("policy.withdrawn", admin.name, proposal=_standing(proposal).pk)
        proposal.delete()


def obstacle_to_agreeing(admin: User, proposal: PolicyProposal) -> str | None:
    author = proposal.author
    if admin.pk == author.pk:
        return english("You proposed this, so another admin must agree.")
    if not (author.is_active and author.is_admin):
        return english("{author} is no longer an admin. Edit it, and propose it as your own.").format(
            author=author.name
        )
    if shared := sorted(hands(admin) & {author.name, *proposal.vouchers}):
        names, again = (
            formatting.series(shared),
            english("A sign-in link that the operator makes on the server starts afresh."),
        )
        if author.name in shared:
            cause = english(
                "Your sign-in goes back to a link, token or password from {names!s}, so one person could "
                "be both admins."
            ).format(names=names)
        else:
            cause = (
                english(
                    "The sign-in with which {author} proposed this goes back to a link, token or password "
                    "from {names!s}, so one person could be both admins."
                )
                if admin.name in shared
                else english(
                    "The sign-in with which {author} proposed this goes back to a link, token or password "
                    "from {names!s}, and so does yours, so one person could be both admins."
                )
            ).format(author=author.name, names=names)
        return cause + " " + again
    return None


def _still_in_force(admin: User, base: int) -> InForce:
    current = in_force()
    # Read again: the request may have waited while they were deactivated.
    require_editor(User.objects.get(pk=admin.pk), current.policy)
    if current.number != base:
        raise Conflict(
            "stale_policy",
            english("Policy v{number} has been applied since this text was written.").format(number=current.number),
        )
    return current


def _standing(proposal: PolicyProposal) -> PolicyProposal:
    if found := PolicyProposal.objects.select_related("author").filter(pk=proposal.pk).first():
        return found
    raise Conflict("proposal_settled", english("That proposal has been applied or withdrawn."))
