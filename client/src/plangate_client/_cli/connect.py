"""Connecting a coding assistant."""

import json
import os
import shutil
import socket
import sysconfig
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import urlsplit

import click

from plangate_client._address import DEFAULT_URL
from plangate_client._hooks import command, relay, settings
from plangate_client.errors import Unavailable

_NEXT = {
    "claude-code": "Start Claude Code with PLANGATE_TOKEN set. Without it, every call is refused.",
    "codex": "Start Codex with PLANGATE_TOKEN set, and trust the hooks in /hooks. Until you do, Codex skips them.",
}


@click.command()
@click.argument("assistant", type=click.Choice(relay.ASSISTANTS))
@click.option(
    "--project",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The project's folder. Default: this one.",
)
@click.option("--user", is_flag=True, help="Change your own settings, which hold in every project.")
@click.option(
    "--wait",
    type=click.IntRange(0, command.MAX_WAIT),
    default=600,
    help="Seconds that a call waits for people. Default: 600.",
)
@click.option(
    "--command/--http",
    "by_command",
    default=True,
    help="Have the assistant run `hook`, which is the default, or have Claude Code post to Plangate itself.",
)
@click.option("--undo", is_flag=True, help="Take Plangate's hooks out again.")
def connect(assistant: str, project: Path | None, user: bool, wait: int, by_command: bool, undo: bool) -> None:
    """Add Plangate's hooks to a coding assistant's settings, and keep what is there."""
    if user and project:
        raise click.UsageError("Give --user or --project, not both.")
    path = settings.path_of(assistant, None if user else project or Path.cwd())
    url = (os.environ.get("PLANGATE_URL") or DEFAULT_URL).rstrip("/")
    if undo:
        is_changed = _put(path, {})
        click.echo(f"Took Plangate's hooks out of {path}." if is_changed else f"{path} has no hooks of Plangate's.")
        return
    if not by_command and (assistant == "codex" or _is_private(url)):
        cause = "Codex has no HTTP hooks" if assistant == "codex" else "Claude Code posts to no private address"
        raise click.UsageError(f"{cause}. Leave out --http.")
    click.echo(f"A test call reached {url} as the agent {_test_call(url, assistant)}.")
    program = _program() if by_command else None
    is_changed = _put(path, settings.hooks_for(assistant, url, wait, program))
    click.echo(f"Added Plangate's hooks to {path}." if is_changed else f"{path} already has Plangate's hooks.")
    click.echo(_NEXT[assistant])
    if not by_command:
        click.echo("Use Claude Code 2.1.295 or later. An older one makes every call while Plangate is down.")


@click.command(help=command.HELP, add_help_option=False, context_settings={"ignore_unknown_options": True})
@click.argument("words", nargs=-1, type=click.UNPROCESSED)
def hook(words: tuple[str, ...]) -> None:
    raise SystemExit(command.run(list(words)))


def _test_call(url: str, assistant: str) -> str:
    """Through the hooks' own route, which refuses a person's token. It leaves nothing behind."""
    event = json.dumps({"hook_event_name": "SessionStart", "session_id": "plangate-agent connect"})
    try:
        _, agent = relay.relay(url, assistant, event.encode(), 5)
    except relay.NoAnswer as error:
        raise Unavailable("not_connected", f"{str(error).rstrip('.')}. Nothing was changed.") from None
    return agent


def _put(path: Path, hooks: settings.Hooks) -> bool:
    try:
        before = settings.read(path)
        if (after := settings.with_hooks(before, hooks)) != before:
            settings.write(path, after)
    except (settings.BadSettings, OSError) as error:
        raise click.ClickException(str(error)) from None
    return after != before


def _is_private(url: str) -> bool:
    """Claude Code can refuse to send an HTTP hook to an address that is neither public nor this machine's."""
    try:
        addresses = [ip_address(found[4][0]) for found in socket.getaddrinfo(urlsplit(url).hostname, None)]
    except OSError:  # only a proxy knows it
        return False
    return not all(address.is_global or address.is_loopback for address in addresses)


def _program() -> str:
    """In full, since the assistant may be started with another PATH."""
    name = "plangate-agent"
    return shutil.which(name, path=sysconfig.get_path("scripts")) or shutil.which(name) or name
