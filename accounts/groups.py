"""The names of groups, which the policy's rules refer to."""

from collections.abc import Iterable

from django.core.exceptions import ValidationError

from ledger.english import english

GROUP_NAMES = english("A group's name is up to 128 printable characters, with no comma.")


def is_group_name(name: str) -> bool:
    return len(name) <= 128 and "," not in name and name.isprintable()


def cleaned_groups(groups: Iterable[str]) -> list[str]:
    names = sorted({name.strip() for name in groups} - {""})
    if not all(map(is_group_name, names)):
        raise ValidationError({"groups": GROUP_NAMES})
    return names
