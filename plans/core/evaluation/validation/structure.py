"""The graph layer: ids, references, loops, and whether the steps serve the success checks."""

from collections import Counter
from collections.abc import Iterator

from ledger.english import english
from plans.core.base import formatting, json_schema, references
from plans.core.base.problems import Path, Problem, suggestion
from plans.core.cel.expressions import Reads
from plans.core.evaluation.validation.situation import Situation
from plans.core.plan.document import ROOTS
from plans.core.plan.graph import Graph, Node


def problems(graph: Graph, situation: Situation) -> Iterator[Problem]:
    yield from _duplicates(graph)
    checks = {check.id for check in graph.document.success_checks if check.id}
    for id, node in graph.nodes.items():
        if id in situation.spent_ids:
            message = english(
                "An earlier step '{id}' produced an artifact and was removed. Give this step a new id."
            ).format(id=id)
            yield Problem("step_id_reused", message, ("id",), id)
        for path, message in _unknown_names(graph, node, checks):
            yield Problem("unknown_reference", message, path, id)
        if node.uses:
            yield from _undeclared_fields(graph, node)
    yield from _cycles(graph)
    yield from _result(graph, is_open=graph.document.open and not situation.closed)
    for index, constraint in enumerate(graph.document.constraints):
        for message in _unknown_reads(graph, constraint.reads):
            yield Problem("unknown_reference", message, ("constraints", index))
    yield from _success_checks(graph, is_open=graph.document.open and not situation.closed)
    yield from _unused_steps(graph, situation)


def _result(graph: Graph, *, is_open: bool) -> Iterator[Problem]:
    for at, reference, _ in references.find(graph.document.result, ROOTS):
        if reference.root == "facts":
            try:
                references.follow(reference, graph.document.facts, reference.path)
            except references.BadReference as error:
                yield Problem("unknown_reference", str(error), ("result", *at))
        elif (id := reference.split(graph.specs)[0]) not in graph.specs:
            message = english("{text} leads nowhere.").format(text=reference.text) + " " + _no_step(graph, id)
            yield Problem("unknown_reference", message, ("result", *at), severity="warning" if is_open else "error")


def _duplicates(graph: Graph) -> Iterator[Problem]:
    for field in ("steps", "success_checks", "constraints"):
        seen: Counter[str] = Counter()
        for index, item in enumerate(getattr(graph.document, field)):
            seen[item.id] += 1
            if item.id and seen[item.id] > 1:
                message = english("The id '{item}' is used more than once. Give each its own.").format(item=item.id)
                yield Problem("duplicate_id", message, (field, index, "id"), item.id if field == "steps" else None)


def _no_step(graph: Graph, id: str) -> str:
    if id in graph.producers:
        return english("There is no step '{id}'. That is the artifact of '{step}': use the step's id.").format(
            id=id, step=graph.producers[id][0]
        )
    return english("There is no step '{id}'.").format(id=id) + suggestion(id, graph.specs)


def _unknown_names(graph: Graph, node: Node, checks: set[str]) -> Iterator[tuple[Path, str]]:
    spec, document = node.spec, graph.document
    for index, dependency in enumerate(spec.depends_on):
        if dependency.step is not None and dependency.step not in graph.specs:
            yield ("depends_on", index), _no_step(graph, dependency.step)
    for index, name in enumerate(spec.input_artifacts):
        candidates = {*graph.producers.get(name, ()), *([name] if name in graph.specs else [])}
        if not candidates:
            hint = suggestion(name, [*graph.producers, *graph.specs])
            yield (
                ("input_artifacts", index),
                (english("There is no artifact or step '{name}'.").format(name=name) + hint),
            )
        elif len(candidates) > 1:
            yield (
                ("input_artifacts", index),
                english("'{name}' could mean {names!s}.").format(
                    name=name, names=formatting.series(sorted(candidates), joiner="or")
                ),
            )
    for use in node.uses:
        at = (*(("args",) if use.field == "args" else (use.field, "args")), *use.at)
        if use.step is None:
            try:
                references.follow(use.reference, document.facts, use.path)
            except references.BadReference as error:
                yield at, str(error)
        elif use.step not in graph.specs:
            yield (
                at,
                (english("{text} leads nowhere.").format(text=use.reference.text) + " " + _no_step(graph, use.step)),
            )
    if node.reads.paths:
        yield from (((), message) for message in _unknown_reads(graph, node.reads))
    for name in spec.assumes:
        if name not in document.assumptions:
            yield (
                ("assumes",),
                (
                    english("There is no assumption '{name}'.").format(name=name)
                    + suggestion(name, document.assumptions)
                ),
            )
    for name in spec.covers:
        if name not in checks:
            yield (
                ("covers",),
                (english("There is no success check '{name}'.").format(name=name) + suggestion(name, checks)),
            )


def _unknown_reads(graph: Graph, reads: Reads) -> Iterator[str]:
    yield from (
        (english("A rule reads steps.{id}.").format(id=id) + " " + _no_step(graph, id))
        for id in reads.keys("steps")
        if id not in graph.specs
    )
    yield from _unknown_facts(graph, reads)


def _unknown_facts(graph: Graph, reads: Reads) -> Iterator[str]:
    facts = graph.document.facts
    for name in reads.keys("facts"):
        if name not in facts:
            yield (
                english("A rule reads facts.{name}, and there is no such fact.").format(name=name)
                + suggestion(name, facts)
            )


def _undeclared_fields(graph: Graph, node: Node) -> Iterator[Problem]:
    for use in node.uses:
        schema = graph.specs[use.step].output_schema if use.step in graph.specs else None
        if schema and json_schema.part_at(schema, use.path) is None:
            message = english("{text} reads a field that the output_schema of '{step}' does not declare.").format(
                text=use.reference.text, step=use.step
            )
            yield Problem("undeclared_field", message, (use.field,), node.spec.id, "warning")


def _cycles(graph: Graph) -> Iterator[Problem]:
    """Walk back from each step that has no place in the order, until the walk meets itself."""
    stuck = graph.nodes.keys() - set(graph.order)
    visited: set[str] = set()
    for id in graph.in_order(stuck) if stuck else ():
        walk = []
        while id not in visited:
            visited.add(id)
            walk.append(id)
            id = next(source for source in graph.nodes[id].edges if source in stuck)
        if id in walk:
            loop = " → ".join([*walk[walk.index(id) :], id])
            if walk[-1] == id:
                message = english(
                    "The step depends on itself ({loop}), or reads its own result. Name an earlier step instead."
                ).format(loop=loop)
            else:
                message = english(
                    "These steps wait for each other in a loop: {loop}. Remove one dependency or reference."
                ).format(loop=loop)
            yield Problem("cycle", message, (), id)


def _success_checks(graph: Graph, *, is_open: bool) -> Iterator[Problem]:
    checks = graph.document.success_checks
    if not checks:
        message = english("The plan has no success checks, so it succeeds once its steps have run.")
        yield Problem("no_success_checks", message, ("success_checks",), severity="warning")
    covered = {name for spec in graph.specs.values() for name in spec.covers} if checks else set()
    for index, check in enumerate(checks):
        at = ("success_checks", index)
        for id in check.reads.keys("steps"):
            if id not in graph.specs:
                message = english("The success check reads steps.{id}.").format(id=id) + " " + _no_step(graph, id)
                yield Problem("unknown_reference", message, at, severity="warning" if is_open else "error")
        yield from (Problem("unknown_reference", message, at) for message in _unknown_facts(graph, check.reads))
        if "steps" not in check.reads.variables and check.id not in covered:
            message = (
                english("No step works toward '{check}'. List it in the `covers` of a step.")
                if check.id
                else english(
                    "No step works toward '{check}'. Give it an `id`, and list that in the `covers` of a step."
                )
            ).format(check=check.name)
            # A check given as bare text has no id that a step could cover.
            strict = covered and not is_open and (check.id or check.check)
            yield Problem("uncovered_check", message, at, severity="error" if strict else "warning")


def _unused_steps(graph: Graph, situation: Situation) -> Iterator[Problem]:
    """A step is unused if it has no effect, and no step or success check makes anything of its result."""
    checks = graph.document.success_checks
    if not checks or graph.document.open or any(check.reads.all_of("steps") for check in checks):
        return
    read = {id for check in checks for id in check.reads.keys("steps")} | graph.result_sources
    for id, spec in graph.specs.items():
        may_act = spec.delegate or situation.policy.tool(spec.tool).has_effects
        if not (graph.dependents[id] or id in read or spec.covers or may_act):
            message = english("No step or success check uses the result of '{id}', and it has no effect.").format(id=id)
            yield Problem("unused_step", message, (), id, "warning")
