"""From the bounds that would spare a question to the terms that the policy permits."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from plans.core.base.problems import InvalidDocument
from plans.core.evaluation.allowance_terms import Terms, not_permitted
from plans.core.policy.document import Policy


class Wanted(NamedTuple):
    tool: str
    args: Mapping[str, Mapping[str, Any]]
    may_stand: bool = True
    most_calls: int | None = None

    def terms(self, policy: Policy, project: str | None, *, can_stand: bool) -> Terms | None:
        if (most := policy.tool(self.tool).allowances) is None:
            return None
        standing = most.standing if self.may_stand and can_stand else None
        fields = {"tool": self.tool, "args": dict(self.args), "expires": standing or most.expires}
        fields |= {"max_calls": min(self.most_calls or most.max_calls, most.max_calls), "standing": bool(standing)}
        is_of_line = "equals" in self.args.get(policy.tool(self.tool).shell_argument or "", {})
        try:
            terms = Terms.parse(fields | ({"project": project} if project and (standing or is_of_line) else {}))
        except InvalidDocument:
            return None
        return None if not_permitted(policy, terms) else terms
