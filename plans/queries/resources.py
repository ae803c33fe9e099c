"""Which slots of the policy's resources are taken."""

from ledger.canonical import sha256
from plans.core.policy.document import Policy
from plans.models import Slot


def busy_resources(policy: Policy, resources: list[str]) -> list[str]:
    """Those of the resources that have no free slot."""
    return [name for name, taken in taken_slots(resources).items() if len(taken) >= policy.resources.get(name, 1)]


def taken_slots(resources: list[str]) -> dict[str, set[int]]:
    names = {sha256(name): name for name in resources}
    taken: dict[str, set[int]] = {name: set() for name in resources}
    for resource, number in Slot.objects.filter(resource__in=names).values_list("resource", "number") if names else ():
        taken[names[resource]].add(number)
    return taken
