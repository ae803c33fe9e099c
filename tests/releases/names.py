"""The names that programs and scripts are written against. Run as a module, it prints them."""

import re
from typing import get_args

import click
import django

import plangate_client
from ledger.types import EventType
from plangate import tools
from plangate.cli.root import plangate


def public_names():
    django.setup()
    from plangate.api import api

    paths = api.get_openapi_schema(path_prefix="/api/v1/")["paths"]
    return {
        *(
            f"route {method.upper()} {re.sub('{.*?}', '{}', path)}"
            for path, methods in paths.items()
            for method in methods
        ),
        *_commands("command plangate", plangate),
        *(f"event {type}" for type in get_args(EventType)),
        *(f"import {module.__name__}.{name}" for module in (plangate_client, tools) for name in module.__all__),
    }


def _commands(words, command):
    yield words
    yield from (
        f"{words} {flag}" for option in command.params if isinstance(option, click.Option) for flag in option.opts
    )
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from _commands(f"{words} {name}", subcommand)


if __name__ == "__main__":
    print(*sorted(public_names()), sep="\n")
