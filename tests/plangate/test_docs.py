import re

from tests.releases.names import public_names
from tests.support.docs import page
from tests.support.server import ROOT


def test_every_command_and_flag_is_listed():
    commands = [name.split()[2:] for name in public_names() if name.startswith("command ")]
    rows = re.findall(r"^\| (`plangate .*?) \|", page("reference/configuration"), re.MULTILINE)
    unlisted = [words for words in commands if not any(all(word in row for word in words) for row in rows)]
    assert unlisted == [["--version"]]


def test_every_variable_is_listed():
    settings = "".join(path.read_text() for path in (ROOT / "plangate" / "settings").glob("*.py"))
    variables = set(
        re.findall(r'(?<!_mail)(?<!_mail.get)[(\[]"((?:PLANGATE|CELERY|DATABASE|EMAIL)_[A-Z_]+)"', settings)
    )
    assert {name for name in variables if f"`{name}`" not in page("reference/configuration")} == {"PLANGATE_DEMO"}


def test_the_metrics_on_the_page_are_those_that_are_served(api):
    headers = {"Content-Type": "", "Authorization": f"Bearer {api.tokens['viewer']}"}
    served = re.findall(r"# TYPE (plangate_\w+)", api.request("GET", "/metrics", b"", headers).content.decode())
    assert set(re.findall(r"\bplangate_\w+", page("guides/operating"))) == set(served)
