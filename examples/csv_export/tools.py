"""A coding agent's tools. Each works on the scratch project that `project` names."""

import re
from typing import Any

from plangate.tools import BusinessError

from .project import APP, BUTTON, EXPORTER, TESTS, Project

# A button that is given up for want of a contract has cost less than a finished one.
ABANDONED_BUTTON_COST = 3


def inspect_project(project: str) -> dict[str, Any]:
    code = Project(project)
    return {
        "files": sorted(path.name for path in code.folder.glob("*.py")),
        "fields": list(code.tasks()[0]),
        "exporter_defines": code.exporter_defines(),
        "button_calls": code.button_calls(),
    }


def choose_csv_rules(project: str, fields: list[str]) -> dict[str, Any]:
    is_ascii = all(str(task[field]).isascii() for task in Project(project).tasks() for field in fields)
    # Without a byte-order mark, spreadsheets misread anything but ASCII.
    return {"columns": fields, "encoding": "utf-8" if is_ascii else "utf-8-sig"}


def read_page_style(project: str) -> dict[str, Any]:
    return {"button_class": re.findall(r'<button class="([\w-]+)"', Project(project).read(APP))[0]}


def draft_contract(function: str, rules: dict[str, Any], style: dict[str, Any]) -> dict[str, Any]:
    return {"function": function, **rules, "html": f'<button class="{style["button_class"]}">Export CSV</button>'}


def write_exporter(project: str, contract: dict[str, Any]) -> dict[str, Any]:
    Project(project).write(EXPORTER, **contract)
    return {"file": EXPORTER, "defines": contract["function"]}


def write_button(project: str, calls: str, contract: dict[str, Any] | None = None) -> dict[str, Any]:
    if contract is None:
        message = "The button cannot be written before there is an export contract."
        raise BusinessError(message, code="no_contract", cost=ABANDONED_BUTTON_COST)
    Project(project).write(BUTTON, calls, html=contract["html"])
    return {"file": BUTTON, "calls": calls}


def write_and_run_tests(project: str, contract: dict[str, Any]) -> dict[str, Any]:
    code = Project(project)
    code.write(TESTS, **contract)
    return code.test()


def diagnose(project: str, evidence: str) -> dict[str, Any]:
    code = Project(project)
    missing = [name for name in code.button_calls() if name in evidence and name not in code.exporter_defines()]
    if not missing:
        raise BusinessError("The evidence names no function that the exporter lacks.", code="no_diagnosis")
    return {"button_calls": missing, "exporter_defines": code.exporter_defines()}


def repair_button(project: str, old: str, new: str) -> dict[str, Any]:
    code = Project(project)
    code.redirect_button(old, new)
    return {"file": BUTTON, "calls": code.button_calls()[0]}


def run_tests(project: str) -> dict[str, Any]:
    return Project(project).test()
