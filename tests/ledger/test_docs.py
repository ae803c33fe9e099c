import json
import re
import subprocess
import sys
from typing import get_args

from ledger.keys import signer
from ledger.types import EventType
from tests.ledger.support import exported, paid_plan
from tests.support.docs import page

PAGE = page("reference/ledger")


def test_every_type_of_event_is_described():
    assert [type for type in get_args(EventType) if f"`{type}`" not in PAGE.partition("## Types of event")[2]] == []


def test_the_sample_verifier_works(api, tmp_path):
    def accepts(rows):
        (tmp_path / "export").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
        command = [sys.executable, "-c", code, tmp_path / "export", signer().public.text]
        return subprocess.run(command, capture_output=True).returncode == 0

    (code,), rows = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL), exported(paid_plan(api))
    assert accepts(rows)
    assert not accepts(rows[:-1])
    assert not accepts([rows[0] | {"data": None}, *rows[1:]])
