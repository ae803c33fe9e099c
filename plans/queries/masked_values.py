"""The masks in what a gate puts to people."""

from typing import Any

from ledger.canonical import canonical
from plans.core.evaluation.masks import Masks, filled, masks_in
from plans.core.evaluation.secret_refs import ECHO
from plans.core.policy.document import Policy
from plans.models import Gate, Version
from plans.storage.graphs import graph_of
from plans.storage.vault import StoredVault


def masks_at(gate: Gate) -> list[str]:
    return masks_in(_subject(gate)[0]) if gate.plan.has_secrets and not gate.plan.purged_at else []


def revealed_at(gate: Gate, policy: Policy, vault: StoredVault) -> dict[str, Any]:
    """Each value by its mask. One that is also a declared secret is `[secret]`."""
    subject, calls = _subject(gate)
    values = vault.values_of(masks_in(subject))
    withheld = masks_in([args.get(name) for tool, args in calls for name in policy.tool(tool).secret])
    if copies := vault.declared_among(values):
        # Unless it also stands where no secret belongs. Otherwise an agent could hide any word by declaring it.
        elsewhere = canonical(Masks().masked(filled(subject, values)))
        withheld += [mask for mask in copies if canonical(values[mask]).strip('"') not in elsewhere]
    return values | dict.fromkeys(withheld, ECHO)


def _subject(gate: Gate) -> tuple[Any, list[tuple[str | None, dict[str, Any]]]]:
    """What is decided, and the calls in it."""
    if gate.kind != Gate.Kind.REVIEW:
        return gate.preview, [(gate.preview.get("tool"), gate.preview.get("args", {}))]
    graph = graph_of(Version.objects.values_list("pk", flat=True).get(plan=gate.plan_id, number=gate.version))
    return graph.document.as_json(), [spec.call(field) for spec in graph.specs.values() for field in spec.call_fields]
