"""Being away, which changes who is told of a gate and never who may decide it. So it is not in the ledger."""

from datetime import datetime

from django.core.exceptions import ValidationError
from django.utils import timezone
from django.utils.translation import gettext

from accounts import signals
from accounts.models import Role, User
from ledger.db.transactions import writing
from ledger.english import english


def set_away(person: User, until: datetime | None) -> None:
    """With no time, they are back."""
    person.require(english("be marked as away"), Role.REVIEWER)
    if until and until <= timezone.now():
        raise ValidationError(gettext("That time has passed. Choose a later one."))
    with writing():
        person.away_until = until
        person.save(update_fields=["away_until"])
    signals.absence_changed.send(User, user=person)
