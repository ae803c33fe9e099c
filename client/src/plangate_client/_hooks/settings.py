"""Plangate's hooks in an assistant's settings file, beside whatever else is there."""

import json
import os
import re
import shlex
import shutil
from pathlib import Path
from typing import Any

from plangate_client._hooks.command import REPORT_SECONDS
from plangate_client._hooks.relay import SPARE_SECONDS, route

Hooks = dict[str, list[dict[str, Any]]]

_ASKING = ("PreToolUse", "PermissionRequest")
_EVENTS = {
    "claude-code": (*_ASKING, "UserPromptSubmit", "PostToolUse", "PostToolUseFailure", "PostToolBatch", "Stop"),
    "codex": ("PreToolUse", "UserPromptSubmit", "PostToolUse", "Stop"),
}
# The folder, the variable that moves the user's, and the file.
_PLACES = {
    "claude-code": (".claude", "CLAUDE_CONFIG_DIR", "settings.json"),
    "codex": (".codex", "CODEX_HOME", "hooks.json"),
}
_OURS = re.compile(r"/api/v1/hooks/(claude-code|codex)\b|plangate-agent(\.exe)?['\"]? hook ", re.IGNORECASE)


class BadSettings(Exception):
    pass


def path_of(assistant: str, project: Path | None) -> Path:
    """The project's file, or else the user's."""
    folder, variable, name = _PLACES[assistant]
    return (project / folder if project else Path(os.environ.get(variable) or Path.home() / folder)) / name


def hooks_for(assistant: str, url: str, wait: int, program: str | None) -> Hooks:
    """Hooks that run `program` or, with none, post to Plangate. The token stays in the environment."""

    def group(event: str) -> dict[str, Any]:
        asks = event in _ASKING
        hook: dict[str, Any]
        if program:
            command = shlex.join([program, "hook", assistant, "--url", url, "--wait", str(wait)])
            # Status 2 blocks, should the program have gone.
            hook = {"type": "command", "command": f"{command} || exit 2" if asks else command}
        else:
            hook = {"type": "http", "url": route(url, assistant, wait)}
            hook |= {"headers": {"Authorization": "Bearer $PLANGATE_TOKEN"}, "allowedEnvVars": ["PLANGATE_TOKEN"]}
        hook["timeout"] = (wait if asks else REPORT_SECONDS) + 2 * SPARE_SECONDS
        if asks:
            hook["onFailure"] = "block"
        # Its answer is always empty, and the model's next turn and the hook for `Stop` come before the assistant ends.
        if event == "PostToolBatch" and program:
            hook["async"] = True
        return {"matcher": "ExitPlanMode", "hooks": [hook]} if event == "PermissionRequest" else {"hooks": [hook]}

    return {event: [group(event)] for event in _EVENTS[assistant]}


def read(path: Path) -> dict[str, Any]:
    try:
        settings = json.loads(path.read_text("utf-8-sig").strip() or "{}") if path.exists() else {}
    except (OSError, ValueError) as error:
        raise BadSettings(f"{path} cannot be read as JSON, and was left as it is: {error}") from None
    match settings:
        case {"hooks": dict(events)} if all(map(_are_groups, events.values())):
            return settings
        case dict() if "hooks" not in settings:
            return settings
    raise BadSettings(f"{path} does not hold hooks in the form that the assistant reads, and was left as it is.")


def with_hooks(settings: dict[str, Any], ours: Hooks) -> dict[str, Any]:
    """The settings with these in place of any earlier hooks of Plangate's."""
    before: Hooks = settings.get("hooks", {})
    hooks = {}
    for event in before | ours:
        groups = [*filter(None, map(_without_ours, before.get(event, []))), *ours.get(event, [])]
        if groups or not before[event]:
            hooks[event] = groups
    if hooks or not before:
        return settings | {"hooks": hooks} if hooks else settings
    return {key: value for key, value in settings.items() if key != "hooks"}


def write(path: Path, settings: dict[str, Any]) -> None:
    """All at once, since a running assistant watches the file. A link stays a link."""
    if not settings and not path.is_symlink():
        path.unlink()
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{path.name}.{os.getpid()}")
    draft.touch()
    if path.exists():
        shutil.copymode(path, draft)
    draft.write_text(json.dumps(settings, indent=2, ensure_ascii=False) + "\n", "utf-8")
    draft.replace(path)


def _are_groups(groups: Any) -> bool:
    return isinstance(groups, list) and all(
        isinstance(group, dict) and isinstance(group.get("hooks", []), list) for group in groups
    )


def _without_ours(group: dict[str, Any]) -> dict[str, Any] | None:
    def is_ours(hook: Any) -> bool:
        return isinstance(hook, dict) and bool(_OURS.search(str(hook.get("url") or hook.get("command"))))

    hooks = group.get("hooks", [])
    others = [hook for hook in hooks if not is_ours(hook)]
    return group if others == hooks else group | {"hooks": others} if others else None
