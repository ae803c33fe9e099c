"""The buttons that a page offers for one answer, given the ways that count."""

from typing import NamedTuple

from accounts.models import User
from accounts.passkeys import ceremonies
from plans.core import quorum


class Buttons(NamedTuple):
    plain: bool
    signing: bool
    advice: str = ""  # if there is neither
    leads_to_account: bool = False

    @property
    def exist(self) -> bool:
        return self.plain or self.signing


def buttons(person: User, ways: frozenset[str]) -> Buttons:
    takes_key = "passkey" in ways and not ceremonies.hindrance()
    if "page" in ways:
        return Buttons(True, takes_key and bool(person.usable_passkeys))
    if takes_key and person.has_confirmed_passkey:
        return Buttons(False, True)
    advice = f"An approval counts here only {quorum.in_words(ways)}."
    if takes_key:
        advice += " Yours has not been confirmed yet." if person.usable_passkeys else " You have none yet."
    elif "passkey" in ways:
        advice += f" {ceremonies.hindrance()}"
    return Buttons(False, False, advice, takes_key)
