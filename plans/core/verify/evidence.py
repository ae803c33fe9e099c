"""Checking that the evidence which a gate or a decision names is on the stream before it."""

import json
from typing import Any

from plans.core.cel.provenance import USER


class Evidence:
    """It keeps no text, so it shows that a source was there, and not that it held the value."""

    def __init__(self) -> None:
        self._messages = 0
        self._sources: set[str] = set()  # `user`, and the tools that have been called
        self._succeeded: set[str] = set()

    def objection(self, event: dict[str, Any], data_text: str) -> str | None:
        match event["type"]:
            case "messages.added":
                roles = [message["role"] for message in json.loads(data_text)["messages"]]
                self._messages += len(roles)
                self._sources.update({USER}.intersection(roles))
            case "attempt.succeeded":
                self._succeeded.add(event["step"])
            case "attempt.started":
                cause = self._unfounded(data := json.loads(data_text))
                self._sources.add(data.get("tool"))
                return cause
            case "gate.opened":
                return self._unfounded(json.loads(data_text).get("preview") or {})
            case "gate.decided" if (count := json.loads(data_text).get("messages", self._messages)) != self._messages:
                return f"it says that there were {count} messages, and there were {self._messages}."
        return None

    def _unfounded(self, call: dict[str, Any]) -> str | None:
        for key, step in call.get("read_from", {}).items():
            if step not in self._succeeded:
                return f"its context '{key}' is said to be the result of {step}, which had given none."
        for pointer, names in call.get("origins", {}).items():
            if unknown := sorted(set(names) - self._sources):
                return f"its value at {pointer} is said to come from {unknown[0]}, from which nothing had come."
        return None
