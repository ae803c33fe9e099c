"""`plangate-agent hook`. An assistant goes on when its hook breaks, so this one never does: it says no."""

import getopt
import json
import os
import sys

from plangate_client._address import DEFAULT_URL
from plangate_client._hooks import Json, searches
from plangate_client._hooks.relay import ASSISTANTS, NoAnswer, relay

HELP = "Answer one event of a coding assistant's hook, read from standard input."
DEFAULT_WAIT, MAX_WAIT = 50, 3600
USAGE = f"""Usage: plangate-agent hook {"|".join(ASSISTANTS)} [--url URL] [--wait SECONDS]

{HELP}

  --url URL       Default: PLANGATE_URL.
  --wait SECONDS  How long a call waits for people. Default: {DEFAULT_WAIT}."""
REPORT_SECONDS = 10
LARGEST_REPORT = 9 * 2**20  # the server takes 10 MB
_LONGEST_TEXT, _LONGEST_LIST = 4000, 200

_FAILED, _BLOCKED = 1, 2


def run(words: list[str]) -> int:
    if {"-h", "--help"} & set(words):
        print(USAGE)
        return 0
    try:
        assistant, url, wait = _options(words)
    except (getopt.GetoptError, ValueError) as error:
        print(f"{USAGE}\n\nError: {error}", file=sys.stderr)
        return _BLOCKED
    raw = sys.stdin.buffer.read()
    try:
        event = json.loads(raw.decode(errors="replace"))
        name = event["hook_event_name"]
    except (ValueError, LookupError, TypeError, RecursionError):
        print("Plangate cannot read the hook's input, so this was not done.", file=sys.stderr)
        return _BLOCKED
    asks = name in ("PreToolUse", "PermissionRequest")
    search = searches.narrowed(event)
    if (assistant, name) == ("codex", "Stop"):
        from plangate_client._hooks.transcript import calls_in

        raw = json.dumps(event | {"tool_calls": calls_in(str(event.get("transcript_path")))}).encode()
    elif asks:
        from plangate_client._hooks.links import links_in

        if (links := links_in(event)) or search:
            raw = json.dumps(event | {"links": links, "tool_input": search or event["tool_input"]}).encode()
    elif len(raw) > LARGEST_REPORT:
        raw = json.dumps(_shortened(event)).encode()
    try:
        output, _ = relay(url, assistant, raw, wait if asks else REPORT_SECONDS)
    except NoAnswer as error:
        if not asks:
            print(error, file=sys.stderr)
            return _FAILED
        output = _refusal(name, f"This was not done, because it could not be checked. {error}")
    if search:
        output = searches.with_input(output, search)
    if output:
        print(json.dumps(output))
    return 0


def _shortened(value: Json) -> Json:
    """A report that the server would refuse still says which call ended, and how."""
    if isinstance(value, dict):
        return {key: _shortened(part) for key, part in value.items()}
    if isinstance(value, list):
        return [_shortened(part) for part in value[:_LONGEST_LIST]]
    if isinstance(value, str) and len(value) > _LONGEST_TEXT:
        return f"{value[:_LONGEST_TEXT]}… ({len(value) - _LONGEST_TEXT:,} more characters were left out)"
    return value


def _refusal(event: str, reason: str) -> dict[str, Json]:
    said: dict[str, Json] = {"permissionDecision": "deny", "permissionDecisionReason": reason}
    if event == "PermissionRequest":
        said = {"decision": {"behavior": "deny", "message": reason}}
    return {"hookSpecificOutput": {"hookEventName": event, **said}}


def _options(words: list[str]) -> tuple[str, str, float]:
    """The assistant, the address and the wait. `argparse` and click are slow to import."""
    pairs, names = getopt.gnu_getopt(words, "", ["url=", "wait="])
    given = dict(pairs)
    if len(names) != 1 or names[0] not in ASSISTANTS:
        raise ValueError(f"Name one assistant: {' or '.join(ASSISTANTS)}.")
    if not 0 <= (wait := float(given.get("--wait", DEFAULT_WAIT))) <= MAX_WAIT:
        raise ValueError(f"--wait takes 0 to {MAX_WAIT} seconds.")
    return names[0], given.get("--url") or os.environ.get("PLANGATE_URL") or DEFAULT_URL, wait
