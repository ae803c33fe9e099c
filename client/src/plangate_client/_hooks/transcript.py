"""Codex has no event for a call that it stopped, or that runs on in the background. Its transcript tells."""

import json
import os
import re
from contextlib import suppress
from pathlib import Path

from plangate_client._hooks import Json

_TAIL_BYTES = 8 * 2**20
_STOPPED = re.compile(
    r"exec_command failed|apply_patch verification failed|patch rejected|\w[\w ]* blocked by \w+ hook"
)


def calls_in(path: str) -> list[dict[str, Json]]:
    """The latest calls that Codex has answered, each with whether it was made. Their output stays here."""
    found = []
    with suppress(OSError), Path(path).open("rb") as transcript:
        transcript.seek(max(os.fstat(transcript.fileno()).st_size - _TAIL_BYTES, 0))
        for line in transcript:
            with suppress(ValueError, LookupError, TypeError):
                if b"call_output" in line and (item := json.loads(line)["payload"])["type"].endswith("call_output"):
                    found.append({"tool_use_id": item["call_id"], "was_made": not _STOPPED.match(str(item["output"]))})
    return found
