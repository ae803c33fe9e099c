"""Whether a later version undoes an amendment, under the same step's id or another."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any, Literal, NamedTuple

from ledger.canonical import canonical
from plans.core.evaluation import binding
from plans.core.evaluation.amendment import Changes
from plans.core.plan.graph import Graph
from plans.core.policy.document import Policy


class Reversal(NamedTuple):
    kind: Literal["dropped", "value", "stop"]
    step: str  # as it was amended
    now: str  # the step that undoes that
    name: str = ""  # of the argument


class _Call(NamedTuple):
    """A call as far as it is known before it is bound."""

    step: str
    action: tuple[str | None, ...]  # its tool, and its objective where that says what is done
    args: dict[str, str]  # as canonical text
    awaited: frozenset[str]  # the arguments that earlier steps give

    def may_be(self, other: "_Call", apart_from: Collection[str] = ()) -> bool:
        """A value that an earlier step gives could turn out to be any."""
        names = self.args.keys() - apart_from
        if self.action != other.action or names != other.args.keys() - apart_from:
            return False
        return all(self.args[name] == other.args[name] for name in names - self.awaited - other.awaited)


class AmendedCalls:
    """What one amendment changed, between the graphs `before` and `after` it."""

    def __init__(self, policy: Policy, before: Graph, after: Graph, changes: Changes) -> None:
        self._policy, self._before, self._after, self._changes = policy, before, after, changes

    def undone_in(self, graph: Graph) -> Iterator[Reversal]:
        new: defaultdict[object, list[_Call]] = defaultdict(list)
        for call in self._new_calls(graph):
            new[call.action].append(call)
        for dropped in self._changes["dropped"]:
            old = self._call(self._before, dropped["step"])
            if back := next((call for call in new[old.action] if call.step == old.step or call.may_be(old)), None):
                yield Reversal("dropped", old.step, back.step)
        for value in self._changes["values"]:
            id, name = value["step"], value["name"]
            old, amended = self._call(self._before, id), self._call(self._after, id)
            for call in new[old.action]:
                is_successor = call.step == id or (id not in graph.nodes and call.may_be(amended, [name]))
                if call.args.get(name) != amended.args[name] and (is_successor or call.may_be(old)):
                    yield Reversal("value", id, call.step, name)
                    break
        for id in self._changes["stops"]:
            stopped = self._call(self._after, id)
            same = [id] * (id in graph.nodes) + [call.step for call in new[stopped.action] if call.may_be(stopped)]
            if unstopped := next((each for each in same if not graph.specs[each].approvals), None):
                yield Reversal("stop", id, unstopped)

    def is_undone_by(self, tool: str | None, args: dict[str, Any]) -> bool:
        """Whether a call that an agent asks about by itself is one that was amended away, or was to stop."""
        asked = _Call("", (tool,), _texts(args), frozenset())
        gone = [each["step"] for each in (*self._changes["dropped"], *self._changes["values"])]
        calls = [self._call(self._before, id) for id in gone]
        return any(map(asked.may_be, [*calls, *(self._call(self._after, id) for id in self._changes["stops"])]))

    def _new_calls(self, graph: Graph) -> Iterator[_Call]:
        """Those that the amendment did not leave as they are. An undo always waits for a person."""
        for id, spec in graph.specs.items():
            seen = self._after.specs.get(id)
            for field in (field for field in spec.call_fields if field != "compensate"):
                call = self._call(graph, id, field)
                if not (seen and field in seen.call_fields and call == self._call(self._after, id, field)):
                    yield call

    def _call(self, graph: Graph, id: str, field: str = "args") -> _Call:
        spec = graph.specs[id]
        tool = spec.call(field)[0]
        action = (tool, spec.delegate, spec.objective) if field == "args" and spec.follows_objective else (tool,)
        awaited = frozenset(str(use.at[0]) for use in graph.nodes[id].uses if use.field == field and use.step)
        return _Call(id, action, _texts(binding.literal_args(graph, spec, field, self._policy.tool(tool))), awaited)


def _texts(args: dict[str, Any]) -> dict[str, str]:
    return {name: canonical(binding.by_value(value)) for name, value in args.items()}
