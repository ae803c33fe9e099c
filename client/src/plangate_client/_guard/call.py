import hashlib
import json
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from plangate_client.models import CallCleared, Claim


@dataclass(frozen=True)
class Call:
    tool: str
    args: dict[str, Any]
    why: str | None = None
    timeout: float | None = None
    on_behalf_of: str | None = None
    hint: dict[str, Any] | None = None

    @cached_property
    def name(self) -> str:
        """The same for the same call, in any process."""
        fingerprint = hashlib.sha256(json.dumps([self.tool, self.args], sort_keys=True).encode()).hexdigest()
        return f"{re.sub(r'[^A-Za-z0-9_]+', '_', self.tool)[:60]}-{fingerprint[:24]}"

    def as_claim(self, cleared: CallCleared) -> Claim:
        """For `current_claim`. The answer about a call tells no version, and counts no attempts."""
        return Claim(
            attempt_id=cleared.attempt_id,
            plan_id=cleared.plan_id,
            version=0,
            step_id=cleared.step_id,
            attempt=1,
            tool=self.tool,
            args=cleared.args,
            inputs={},
            missing=[],
            idempotency_key=cleared.idempotency_key,
            step={"id": cleared.step_id, "tool": self.tool, "objective": self.why, "args": self.args},
            constraints=[],
            feedback=cleared.feedback,
        )
