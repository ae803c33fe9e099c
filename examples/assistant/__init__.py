"""A coding assistant's conversation, under the template that `plangate policy template` adds to a policy."""

import json
import re
from pathlib import Path

# Each release's template, so that an entry which nobody has changed since can be told from one that somebody has.
RELEASED = sorted(Path(__file__).parent.glob("policy-*.yaml"))


def policy_for(*agents: str) -> str:
    """The template by itself. With no agent, its rules are about every agent."""
    text = Path(__file__).with_name("policy.yaml").read_text("utf-8")
    names = [json.dumps(agent, ensure_ascii=False) for agent in agents]
    text = re.sub(r"(?m)^  assistant(:.*\n)", lambda found: "".join(f"  {name}{found[1]}" for name in names), text)
    return text.replace("    agent: [assistant]\n", f"    agent: [{', '.join(names)}]\n" if names else "")
