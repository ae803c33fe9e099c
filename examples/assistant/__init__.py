"""A coding assistant's conversation, under the policy that `plangate policy template` prints."""

import json
import re
from pathlib import Path


def policy_for(agent: str) -> str:
    text = Path(__file__).with_name("policy.yaml").read_text("utf-8")
    return re.sub(r"(?m)(?<=^  )assistant(?=:)|(?<=agent: )assistant\b", lambda _: json.dumps(agent), text)
