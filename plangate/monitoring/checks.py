"""The checks of `plangate doctor`. Each says what it found, or raises with what is wrong and what to do.

None of them writes to the database or the data folder.
"""

import os
import pkgutil
import shutil
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.db import connection
from django.utils import timezone

from accounts.models import Passkey
from accounts.passkeys import ceremonies
from approvals.notifications.channels import Undelivered, slack
from approvals.policy_admin.policy_warnings import policy_warnings
from ledger.errors import Broken
from ledger.keys import Signer, signer
from ledger.models import Event
from ledger.seals import seal_file, verify_seals
from ledger.verify_database import stored_keyring
from plangate.assistant_template import is_out_of_date
from plangate.home import StartError
from plangate.monitoring import Caution, backlog
from plangate.schema import Schema
from plangate.server import broker, tasks
from plans.core.base import references
from plans.core.base.problems import InvalidDocument
from plans.core.policy.document import Policy
from plans.models.in_force import in_force
from plans.wakeups import bus, fallback

ANSWER_SECONDS = 5
STALLED_AFTER_SECONDS = 30
LEAST_FREE_BYTES = 100 * 2**20


def disk() -> str:
    free = shutil.disk_usage(settings.PLANGATE_HOME).free
    if free < LEAST_FREE_BYTES:
        raise StartError(f"The data folder's disk has {free // 2**20} MiB free. Make room.")
    return f"{free // 2**20:,} MiB free for the data folder."


def database() -> str:
    name = connection.settings_dict["NAME"]
    if connection.vendor == "sqlite" and not settings.PLANGATE_HOME.joinpath(name).exists():
        raise StartError("There is no database yet. Set DATABASE_URL, or let `plangate serve` make one.")
    with connection.cursor() as cursor:
        cursor.execute("SELECT 0 FROM sqlite_master" if connection.vendor == "sqlite" else "SHOW transaction_read_only")
        if cursor.fetchone() == ("on",):
            raise StartError("The database is read-only. Point DATABASE_URL at the primary.")
    return f"{connection.display_name} {'.'.join(map(str, connection.get_database_version()))}, {name}."


def listening() -> str:
    if not bus.can_listen(ANSWER_SECONDS):
        raise StartError(
            f"A NOTIFY did not reach a LISTEN in {ANSWER_SECONDS} s, so agents and pages can learn of changes "
            f"{fallback.RECHECK_SECONDS} s late. Point DATABASE_URL at PostgreSQL, or at a pooler in session mode."
        )
    return "A NOTIFY reached a LISTEN."


def migrations() -> str:
    if Schema().is_behind:
        raise StartError("The tables need to be made or upgraded. Run `plangate migrate`.")
    return "The tables are up to date."


def key(*, has_tables: bool) -> str:
    path, has_events = settings.LEDGER_KEY_FILE, has_tables and Event.objects.exists()
    if not path.exists():
        if has_events:
            raise StartError(f"The signing key {path} is missing. Copy it from another host, or from a backup.")
        return "There is none, which is right only before the first event."
    found = signer() if has_events else Signer.read(path)
    if path.stat().st_mode & 0o007:
        raise StartError(f"Any user of this machine may open {path}. Run `chmod 600` on it.")
    return f"Key {found.public.id} {'fits the ledger' if has_events else 'can be read'}."


def seals() -> str:
    if not seal_file().exists():
        return "There are none yet. A running server writes them every minute."
    try:
        return f"The database holds all that was sealed. Seals: {verify_seals(seal_file(), stored_keyring()):,}."
    except Broken as error:
        raise StartError(f"{error} Keep a copy of the file, and run `plangate verify`.") from None


def policy() -> str:
    try:
        current = in_force()
    except InvalidDocument as error:
        raise StartError(f"The policy in force cannot be read. {error} Mend it, and apply it again.") from None
    warnings = [str(warning) for warning in policy_warnings(current.policy, current.text)]
    if is_out_of_date(current.text):
        warnings.append("Its template for assistants is out of date. Apply what `plangate policy template` prints.")
    if faults := list(dict.fromkeys([*_unset_variables(current.policy), *_missing_code(current.policy)])):
        raise StartError("\n".join([*faults, *warnings]))
    if warnings:
        raise Caution("\n".join(warnings))
    return f"Policy v{current.number} has all that it needs here." if current.number else "The starter policy holds."


def passkeys() -> str:
    if cause := ceremonies.why_unavailable():
        with suppress(InvalidDocument):  # the policy's own check says so
            for rule in in_force().policy.rules:
                if rule.require and set(rule.require.via or ()) == {"passkey"}:
                    raise StartError(f"{cause} Until then nobody can approve under the rule '{rule.id}'.")
        raise Caution(cause)
    if urlsplit(settings.PLANGATE_URL).hostname != ceremonies.host():
        raise Caution(
            f"Passkeys need a host name, so they work only at {ceremonies.origin()}, and links lead to "
            f"{settings.PLANGATE_URL}. Set PLANGATE_URL to the former."
        )
    if stranded := Passkey.objects.filter(removed_at=None).exclude(host=ceremonies.host()).count():
        raise Caution(f"Passkeys that were made for another host name, and must be replaced: {stranded:,}.")
    return f"They work at {ceremonies.origin()}"


def slack_app() -> str:
    assert settings.PLANGATE_SLACK
    name = "PLANGATE_SLACK_BOT_TOKEN"
    try:
        found = slack.call("auth_test")
        name = "PLANGATE_SLACK_APP_TOKEN"
        slack.call("apps_connections_open", app_token=settings.PLANGATE_SLACK.app_token)  # an address, left unused
    except Undelivered as error:
        raise StartError(f"{name} could not be used. {error}") from None
    return f"Both tokens work, in the workspace {found['team']} ({found['team_id']})."


def message_broker() -> str:
    if settings.EMBEDDED_BROKER:
        return "Embedded in `plangate serve`."
    broker.require_reachable()
    if not tasks.a_worker_answers(ANSWER_SECONDS):
        raise StartError(f"The broker is up, and no worker answered in {ANSWER_SECONDS} s. Start `plangate worker`.")
    if broker.trusts_any_certificate():
        raise Caution("A worker answered, but CELERY_BROKER_URL turns off the check of Redis's certificate or name.")
    return "A worker answered through it."


def work() -> str:
    now, faults = timezone.now(), []
    if (waited := backlog.longest_wait(now, by_worker=True)) > STALLED_AFTER_SECONDS:
        faults.append(f"A step has been ready for {waited:,.0f} s.")
    if overdue := backlog.overdue_timers(now):
        faults.append(f"Timers that are overdue: {overdue:,}.")
    if faults:
        command = "serve" if settings.EMBEDDED_BROKER else "worker"
        raise StartError(f"{' '.join(faults)} Start `plangate {command}`, or read its log.")
    return "No step or timer is overdue."


def _unset_variables(policy: Policy) -> Iterator[str]:
    reaching_out: Any = {"notify": True, "mcp_servers": True, "tools": {"__all__": {"run"}}}
    for _, reference, _ in references.find(policy.model_dump(mode="json", include=reaching_out), ("env",)):
        if not os.environ.get(name := str(reference.path[0])):
            yield f"The policy needs the environment variable {name}. Set it wherever tools run."


def _missing_code(policy: Policy) -> Iterator[str]:
    for name, tool in policy.tools.items():
        if tool.run and (target := tool.run.python):
            try:
                if not callable(pkgutil.resolve_name(target)):
                    yield f"The tool {name} names {target}, which is not a function. Mend the policy."
            except (Exception, SystemExit) as error:  # any other message could quote what the module was reading
                cause = error if isinstance(error, AttributeError | ImportError) else type(error).__name__
                yield f"The tool {name} cannot import {target}: {cause}. Install it, or put it on PYTHONPATH."
    if policy.mcp_servers and not find_spec("mcp"):
        yield "The policy has mcp_servers, which need an extra: pip install 'plangate[mcp]'."
    if any(receiver.apprise for receiver in policy.notify) and not find_spec("apprise"):
        yield "The policy notifies through Apprise, which needs an extra: pip install 'plangate[notify]'."
    if any(receiver.slack for receiver in policy.notify) and not settings.PLANGATE_SLACK:
        yield f"The policy notifies a Slack channel. {slack.NOT_SET_UP}"
