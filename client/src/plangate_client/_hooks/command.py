"""`plangate-agent hook`. An assistant goes on when its hook breaks, so this one never does: it says no."""

import argparse
import json
import os
import sys
from typing import Any

from plangate_client._address import DEFAULT_URL
from plangate_client._hooks import searches
from plangate_client._hooks.links import links_in
from plangate_client._hooks.relay import ASSISTANTS, NoAnswer, relay
from plangate_client._hooks.transcript import calls_in

HELP = "Answer one event of a coding assistant's hook, read from standard input."
MAX_WAIT = 3600
REPORT_SECONDS = 10
LARGEST_REPORT = 9 * 2**20  # the server takes 10 MB
_LONGEST_TEXT, _LONGEST_LIST = 4000, 200

_FAILED, _BLOCKED = 1, 2


def run(words: list[str]) -> int:
    options = _parser().parse_args(words)  # bad usage exits with 2, which blocks
    raw = sys.stdin.buffer.read()
    try:
        event = json.loads(raw.decode(errors="replace"))
        name = event["hook_event_name"]
    except (ValueError, LookupError, TypeError, RecursionError):
        print("Plangate cannot read the hook's input, so this was not done.", file=sys.stderr)
        return _BLOCKED
    asks = name in ("PreToolUse", "PermissionRequest")
    search = searches.narrowed(event)
    if (options.assistant, name) == ("codex", "Stop"):
        raw = json.dumps(event | {"tool_calls": calls_in(str(event.get("transcript_path")))}).encode()
    elif asks and ((links := links_in(event)) or search):
        raw = json.dumps(event | {"links": links, "tool_input": search or event["tool_input"]}).encode()
    elif not asks and len(raw) > LARGEST_REPORT:
        raw = json.dumps(_shortened(event)).encode()
    try:
        output = relay(options.url, options.assistant, raw, options.wait if asks else REPORT_SECONDS).output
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


def _shortened(value: Any) -> Any:
    """A report that the server would refuse still says which call ended, and how."""
    if isinstance(value, dict):
        return {key: _shortened(part) for key, part in value.items()}
    if isinstance(value, list):
        return [_shortened(part) for part in value[:_LONGEST_LIST]]
    if isinstance(value, str) and len(value) > _LONGEST_TEXT:
        return f"{value[:_LONGEST_TEXT]}… ({len(value) - _LONGEST_TEXT:,} more characters were left out)"
    return value


def _refusal(event: str, reason: str) -> dict[str, Any]:
    said: dict[str, Any] = {"permissionDecision": "deny", "permissionDecisionReason": reason}
    if event == "PermissionRequest":
        said = {"decision": {"behavior": "deny", "message": reason}}
    return {"hookSpecificOutput": {"hookEventName": event, **said}}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("plangate-agent hook", description=HELP)
    parser.add_argument("assistant", choices=ASSISTANTS)
    parser.add_argument("--url", default=os.environ.get("PLANGATE_URL") or DEFAULT_URL, help="Default: PLANGATE_URL.")
    parser.add_argument("--wait", type=seconds, default=50, help="Seconds that a call waits for people. Default: 50.")
    return parser


def seconds(text: str) -> float:
    if not 0 <= (number := float(text)) <= MAX_WAIT:
        raise argparse.ArgumentTypeError(f"give 0 to {MAX_WAIT} seconds")
    return number
