"""Adding the coding assistants' template to a policy, or bringing its copy up to date. The rest of the text stays."""

from importlib import import_module
from typing import Any

from approvals.policy_admin.policy_text import PolicyText
from plans.core.base.parsing import read
from plans.core.policy.document import Policy, PolicyRule

PREFIX = "assistant-"
GUARD = f"{PREFIX}tools"
_MARK_OF_0_2_0 = "hook-settings"  # its rules' ids had no prefix
_HEADING_OF_0_2_0 = "  # No allowance meets the rules below.\n"  # which would stand above other rules

Json = dict[str, Any]


class TemplateMerge(PolicyText):
    """`text` is the result. `kept` names the entries that differ from the template's, and stay as they were written."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.kept: list[str] = []
        self._before = Policy.parse(self.data)
        self._example = import_module("plangate.examples.assistant")
        self._released = [Policy.parse(read(path.read_bytes())) for path in self._example.RELEASED]
        self._rules = {rule.id: rule for rule in self._before.rules}
        self._current = Policy.parse(read(self._example.policy_for().encode()))

    @property
    def has_copy(self) -> bool:
        return bool(self._own_rules) or (_MARK_OF_0_2_0 in self._rules and "ExitPlanMode" in self._before.tools)

    @property
    def changes_anything(self) -> bool:
        return Policy.parse(self.data).as_json() != self._before.as_json()

    def merge(self, agent: str | None) -> "TemplateMerge":
        """With no `agent`, only the copy is brought up to date."""
        named = [agent] if agent else []
        guarded = self._rules[GUARD].except_agent if GUARD in self._rules else []
        assistants = list(dict.fromkeys([*guarded, *(name for rule in self._own_rules for name in rule.agent), *named]))
        # The template of 0.2.0 was about every agent, and nothing says which of them are assistants.
        is_for_all = self.has_copy and not any(rule.agent for rule in self._own_rules)
        source = self._example.policy_for(*([] if is_for_all else assistants))
        if not self._before.tools and self._before.unlisted_tools is None:  # which listing a tool would change
            self.put(["unlisted_tools"], "approve")
        if agent:
            self._add_agent(agent)
        added = self._merge_tools(source)
        self._merge_rules(source, named)
        self._guard(added, assistants)
        self.finished()
        return self

    @property
    def _own_rules(self) -> list[PolicyRule]:
        return [self._rules[rule.id] for rule in self._current.rules if rule.id in self._rules]

    def _add_agent(self, agent: str) -> None:
        (entry,) = read(self._example.policy_for(agent).encode())["agents"].values()
        own = self._before.agents.get(agent)
        for key, value in entry.items():
            if own is None or getattr(own, key) is None:
                self.put(["agents", agent, key], value)

    def _merge_tools(self, source: str) -> list[str]:
        """Returns the names that were not listed before."""
        added = []
        for name, entry in read(source.encode())["tools"].items():
            own, is_listed = self._before.tools.get(name), self._before.entry_for(name) is not None
            if is_listed and self._before.tool(name).as_json() == self._current.tools[name].as_json():
                continue
            released = [each.tools[name].as_json() for each in self._released if name in each.tools]
            if is_listed and not (self.has_copy and own and own.as_json() in released):
                self.kept.append(f"the tool {name}")
                continue
            added += [] if is_listed else [name]
            self.put(["tools", name], entry, source)
        return added

    def _merge_rules(self, source: str, named: list[str]) -> None:
        released = [rule for each in self._released for rule in each.rules]
        for entry, rule in zip(read(source.encode())["rules"], self._current.rules, strict=True):
            own = self._rules.get(rule.id)
            if own is None or (_terms(own) != _terms(rule) and _terms(own) in map(_terms, released)):
                self.put(["rules", rule.id], entry, source)
                continue
            self.kept += [f"the rule {rule.id}"] if _terms(own) != _terms(rule) else []
            if own.agent and not set(named) <= set(own.agent):
                self.put(["rules", rule.id, "agent"], [*own.agent, *named])
        current = {rule.id for rule in self._current.rules}
        for rule in released if self.has_copy else ():
            if rule.id not in current and (own := self._rules.get(rule.id)):
                if own.as_json() == rule.as_json():
                    self.put(["rules", rule.id], None)
                else:
                    self.kept.append(f"the rule {rule.id}")
        self.text = self.text.replace(_HEADING_OF_0_2_0, "")

    def _guard(self, added: list[str], assistants: list[str]) -> None:
        """To list a tool lets every agent call it, so a rule keeps it as it was for the others."""
        if own := self._rules.get(GUARD):
            for key, names in (("tool", [*own.tool, *added]), ("except_agent", assistants)):
                if set(names) - set(getattr(own, key)):
                    self.put(["rules", GUARD, key], list(dict.fromkeys(names)))
        elif added and assistants:
            why = "The policy lists this tool only for coding assistants"
            effect: Json = {"text": why, "require": {}} if self._before.allows_unlisted else {"deny": why}
            self.put(["rules", GUARD], {"id": GUARD, "except_agent": assistants, "tool": added, **effect})


def is_out_of_date(text: str) -> bool:
    """Whether the policy has a copy of the template that `plangate policy template` would change."""
    merge = TemplateMerge(text)
    return merge.has_copy and merge.merge(None).changes_anything


def _terms(rule: PolicyRule) -> Json:
    return {key: value for key, value in rule.as_json().items() if key != "agent"}
