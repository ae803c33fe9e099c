"""The ways of deciding that a gate's page offers to one person."""

from django.utils.functional import cached_property
from django.utils.translation import gettext

from accounts.passkeys import ceremonies
from approvals.pages.viewer import Viewer
from plans import wording
from plans.core.evaluation import quorum
from plans.core.policy.document import Require
from plans.models import Gate
from plans.queries.authority import auth_methods_for


class DecisionOptions:
    def __init__(self, gate: Gate, viewer: Viewer) -> None:
        self._gate, self._viewer, self._person = gate, viewer, viewer.person

    @property
    def plain(self) -> bool:
        """Whether a press on the page counts."""
        return "page" in self._counting

    @property
    def signing(self) -> bool:
        """A key that is not confirmed counts as the page does."""
        person = self._person
        return self.takes_key and (bool(person.usable_passkeys) if self.plain else person.has_confirmed_passkey)

    @property
    def exist(self) -> bool:
        return self.plain or self.signing

    @property
    def takes_key(self) -> bool:
        return "passkey" in self._counting and not ceremonies.why_unavailable()

    @property
    def advice(self) -> str:
        """Why the page offers none."""
        if self.exist:
            return ""
        how = wording.phrase(quorum.in_words(self._counting))
        counts = gettext("An approval counts here only {how}.").format(how=how)
        if "passkey" not in self._counting:
            return counts
        lack = (
            gettext("Yours has not been confirmed yet.")
            if self._person.usable_passkeys
            else gettext("You have none yet.")
        )
        return f"{counts} {ceremonies.why_unavailable() or lack}"

    @property
    def signs_denial(self) -> bool:
        """Saying that a call did not happen may send it again, which its rules, then or now, may want signed."""
        if not (self._gate.kind == Gate.Kind.IN_DOUBT and (sent := self._gate.attempt)):
            return False
        was_asked = any("via" in each for each in (sent.gate.requires if sent.gate else sent.allowance_requires or ()))
        return (was_asked or bool(self._wanting_keys)) and self._person.has_confirmed_passkey

    @property
    def signing_lends_more(self) -> bool:
        """Whether an allowance that they sign could cover calls that an unsigned one could not."""
        return any(each.allowances for each in self._wanting_keys) and self._person.has_confirmed_passkey

    @cached_property
    def _counting(self) -> frozenset[str]:
        return auth_methods_for(self._person, self._gate, self._viewer.policy, self._viewer.now)

    @property
    def _wanting_keys(self) -> list[Require]:
        asked = (rule.require for rule in self._viewer.policy.rules if rule.require)
        return [each for each in asked if each.via and "passkey" in each.via and "page" not in each.via]
