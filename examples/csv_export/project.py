"""A scratch copy of the to-do app: reading its code, writing it and testing it."""

import ast
import re
import subprocess
import sys
from pathlib import Path
from string import Template
from typing import Any

from plangate.demo import store
from plangate.tools import BusinessError

TEMPLATES = Path(__file__).with_name("templates")
APP, EXPORTER, BUTTON, TESTS = "todo.py", "exporter.py", "export_button.py", "test_export.py"


class Project:
    def __init__(self, name: str) -> None:
        if not re.fullmatch(r"[\w-]+", name):  # a plan chooses the name, and must not choose the place
            raise BusinessError(f"'{name}' is not a project's name.", code="bad_project")
        self.folder = store.folder() / "csv_export" / name
        if not (self.folder / APP).exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            self.write(APP)

    def read(self, file: str) -> str:
        path = self.folder / file
        return path.read_text(encoding="utf-8") if path.exists() else ""

    def write(self, file: str, function: str = "_", **values: Any) -> None:
        """Fill the file's template. A plan's values go in only as a name or as literals, so none becomes code."""
        template = Template((TEMPLATES / f"{file}.tmpl").read_text(encoding="utf-8"))
        code = template.substitute({key: repr(value) for key, value in values.items()}, function=_name(function))
        (self.folder / file).write_text(code, encoding="utf-8")

    def redirect_button(self, old: str, new: str) -> None:
        code = self.read(BUTTON).replace(f"exporter.{_name(old)}(", f"exporter.{_name(new)}(")
        (self.folder / BUTTON).write_text(code, encoding="utf-8")

    def tasks(self) -> list[dict[str, Any]]:
        (assignment,) = (node for node in ast.parse(self.read(APP)).body if isinstance(node, ast.Assign))
        return list(ast.literal_eval(assignment.value))

    def exporter_defines(self) -> list[str]:
        return [node.name for node in ast.parse(self.read(EXPORTER)).body if isinstance(node, ast.FunctionDef)]

    def button_calls(self) -> list[str]:
        return re.findall(r"exporter\.(\w+)\(", self.read(BUTTON))

    def test(self) -> dict[str, Any]:
        command = [sys.executable, "-I", "-B", "-m", "unittest", "discover", "-v"]
        report = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, timeout=60).stderr  # noqa: S603
        verdicts = re.findall(r"^(\w+) \(.*\) \.\.\. (\w+)$", report, re.MULTILINE)
        return {
            "passed": [name for name, verdict in verdicts if verdict == "ok"],
            "failed": [name for name, verdict in verdicts if verdict != "ok"],
            "errors": re.findall(r"^\w+Error: .*", report, re.MULTILINE),
        }


def _name(name: str) -> str:
    if not name.isidentifier():
        raise BusinessError(f"'{name}' is not a function's name.", code="bad_name")
    return name
