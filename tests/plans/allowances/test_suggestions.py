"""What a gate suggests, and what that then lets through."""

import pytest

from plangate.examples.assistant import policy_for
from plans.core.analysis.suggestions.commands import beginning_of
from plans.core.base.shell import read_line
from plans.core.evaluation.allowance_terms import Terms
from plans.runtime.actions.apply_policy import apply_policy
from plans.wording.suggestions import sentence
from tests.support.allowances import STANDING, let_through, payments, tools
from tests.support.api import pay
from tests.support.hooks import Conversation

SHOP = "/home/ada/shop"


@pytest.mark.parametrize(
    ("line", "words", "may_stand"),
    [
        ("timeout 60 uv run --frozen pytest -q tests/test_delete.py", "uv run pytest", True),
        ("python -m pytest -x", "python -m pytest", True),
        ("git -C api commit -m 'Remove it'", "git commit", True),
        ("git checkout -b fix", "git checkout -b", True),
        ("npm run build -- --watch", "npm run build", True),
        ("cargo test --release parser", "cargo test", True),
        ("./gradlew assembleDebug --info", "./gradlew assembleDebug", True),
        ("python manage.py test shop.tests", "python manage.py test", True),
        ("node --version", "node --version", True),
        ("uv run python -c 'print(1)'", "uv run python -c", False),
        ("node -e 1", "node -e", False),
        ("npx create-thing app", "npx create-thing app", False),
        ("git fetch --all", "git fetch", False),
        ("gh pr view 3", "gh pr view", False),
    ],
)
def test_a_command_is_a_program_with_its_subcommand(line, words, may_stand):
    assert beginning_of(*read_line(line)) == (tuple(words.split()), may_stand, False)


@pytest.mark.parametrize("line", ["make", "make -j4", "yarn", "act -l", "pnpm --filter web test", "python -u job.py"])
def test_a_command_that_further_words_would_change_is_suggested_only_whole(line):
    assert beginning_of(*read_line(line)).is_whole


@pytest.mark.parametrize(
    "line",
    [
        *("git checkout main", "git branch -d old", "git stash", "git rebase main", "git -c a=b add .", "git tag v1"),
        *("uv run --with x pytest", "npm run", "npm exec x", "pnpm dlx x", "uv tool run x", "xargs touch", "bash x.sh"),
        *("cargo publish", "npm run deploy:site", "make clean", "./gradlew publishAll", "python manage.py flush"),
        *("/bin/rm x", "uv run rm x", "mv a b", "sed -i s/a/b/ x", "printenv", "gh auth token", "gh pr merge 3"),
        *("kubectl get secrets", "docker run x ls", "terraform apply", "psql -c 'select 1'", "./wipe.sh", "uv cache"),
    ],
)
def test_nothing_is_suggested_that_could_delete_publish_discard_or_reach_secrets(line):
    assert beginning_of(*read_line(line)) is None


class Coding(Conversation):
    def __init__(self, api, project=SHOP, **options):
        self.project = project
        super().__init__(api, **options)

    def hook(self, event, wait=0, **fields):
        return super().hook(event, wait, **{"cwd": self.project, **fields})

    def is_held(self, tool, **args):
        return self.ask(tool, args).get("permissionDecision") == "deny"

    def accept(self, tool, **args):
        """Returns the suggestion as its sentence."""
        assert self.is_held(tool, **args)
        return self.accept_latest()

    def accept_latest(self):
        gate = max(self.gates(), key=lambda gate: gate["id"])
        self.decide(gate, allow=gate["suggested"])
        said = sentence([Terms.parse(each) for each in gate["suggested"]])
        return said.removeprefix("Approve, and allow ")


@pytest.fixture
def coding(api):
    apply_policy(policy_for("agent").encode(), "yaml")
    return Coding(api)


def test_a_command_stands_in_its_project_alone(api, coding):
    assert coding.accept("Bash", command="uv run pytest -q | tail") == "`uv run pytest` in ~/shop for 30 days"
    later, elsewhere = Coding(api), Coding(api, "/home/ada/blog")
    assert not later.is_held("Bash", command="cd api && uv run pytest -x", timeout=5000)
    assert later.is_held("Bash", command="uv run pytest", dangerouslyDisableSandbox=True)
    assert later.is_held("Bash", command="uv run ruff")
    assert elsewhere.is_held("Bash", command="uv run pytest")
    assert elsewhere.is_held("Bash", command=f"cd {SHOP} && uv run pytest")


def test_standing_commands_that_name_no_project_are_bound_to_where_they_were_granted(api, coding):
    assert coding.waits("make")
    terms = {"tool": "Bash", "args": {"command": {"commands": ["make"]}}, "max_calls": 5, "expires": "1d"}
    coding.decide(coding.open_gate(), allow=[terms | {"standing": True}])
    assert (Coding(api).waits("make all"), Coding(api, "/home/ada/blog").waits("make all")) == (False, True)


def test_only_the_commands_that_stopped_a_line_are_suggested(api, coding):
    coding.accept("Bash", command="git add .")
    said = coding.accept("Bash", command="git add . && git commit -m x && python -c 'print(1)'")
    assert said == "`git commit` in ~/shop for 30 days, and `python -c` for 8 hours of this run"
    assert not coding.waits("python -c 'print(2)' && git add .")
    assert Coding(api).waits("python -c 'print(2)' && git add .")


def test_edits_are_suggested_for_the_project(api, coding):
    assert coding.accept("Write", file_path=f"{SHOP}/a/b.py", content="x") == "edits under ~/shop for 30 days"
    later = Coding(api)
    assert not later.is_held("Edit", file_path=f"{SHOP}/c.py", old_string="a", new_string="b", replace_all=True)
    assert later.is_held("Write", file_path=f"{SHOP}/.git/hooks/pre-commit", content="x")


def test_reads_under_a_folder_are_by_tool_and_by_shell(api, coding):
    assert coding.accept("Read", file_path="/home/ada/lib/a.py") == "reads under ~/lib for 30 days"
    later = Coding(api)
    assert not later.is_held("Grep", pattern="x", path="/home/ada/lib/src", output_mode="content")
    assert not later.waits("cat ../lib/b.py README.md | head -3")
    assert all(map(later.waits, ["touch ../lib/b.py", "cat ../library/b.py", "cat ../lib/.env"]))


def test_pages_of_a_host_are_for_one_conversation(api, coding):
    said = coding.accept("WebFetch", url="https://docs.example.com/a?b", prompt="Read it")
    assert said == "pages of docs.example.com for 8 hours of this run"
    assert not coding.is_held("WebFetch", url="https://docs.example.com/c", prompt="And this")
    assert coding.is_held("WebFetch", url="https://example.com/c", prompt="And this")
    assert Coding(api).is_held("WebFetch", url="https://docs.example.com/c", prompt="And this")


def test_a_plan_suggests_its_edits(coding):
    coding.propose("# Fix it")
    assert coding.accept_latest() == "edits under ~/shop for 8 hours of this run"
    assert not coding.is_held("Write", file_path=f"{SHOP}/b.py", content="x")


def test_risky_calls_have_no_suggestion(coding):
    calls = [("Bash", {"command": line}) for line in ("pytest; git push", "pytest && mv a b", "cat ~/.config/x/y")]
    calls += [("Read", {"file_path": path}) for path in ("/home/ada/notes.txt", "/etc/nginx/x.conf", f"{SHOP}/.env")]
    calls += [("Write", {"file_path": "/home/ada/bin/ls", "content": ""}), ("WebFetch", {"url": "http://10.0.0.1/"})]
    calls += [("apply_patch", {"command": "*** Begin Patch\n*** Delete File: a.py\n*** End Patch"})]
    assert all(coding.is_held(tool, **args) for tool, args in calls)
    assert [gate["suggested"] for gate in coding.gates()] == [[]] * len(calls)


def test_other_tools_are_suggested_no_wider_than_what_people_approved(api):
    api.apply_policy(tools=tools(allowances=STANDING))
    earlier = payments(api, 5, 9, 6, 499, 4)
    assert earlier.gate("s0")["suggested"] == []
    for id in ("s0", "s1", "s2", "s3"):
        earlier.decide(earlier.gate(id))
    earlier.decide(earlier.gate("s4"), "reject")
    plan = payments(api, 7, 8, 10, 400, 4)
    assert plan.gate("s3")["suggested"] == plan.gate("s4")["suggested"] == []
    yen = api.submit([pay("p") | {"args": {"amount": 7, "currency": "JPY"}}])
    assert yen.gate("p")["suggested"] == []
    (terms,) = (gate := plan.gate("s0"))["suggested"]
    assert terms["args"] == {"amount": {"min": 5, "max": 9}, "currency": {"equals": "USD"}}
    plan.decide(gate, allow=[terms])
    assert let_through(plan) == [7, 8]


def test_a_flagged_call_and_a_reader_from_another_team_get_none(api):
    guest = {"id": "guest", "tool": "pay", "require": {"group": "finance", "allowances": True}}
    api.add_user("insider", "reviewer", ["shop"])
    api.apply_policy(tools=tools(allowances=STANDING), rules=[guest], agents={"agent": {"seen_by": ["shop"]}})
    api.reader, plan = "insider", payments(api, 5, 5, 6)
    plan.decide(plan.gate("s0"), who="finance-1")
    plan.run("s0")
    assert (plan.gate("s1")["flags"], plan.gate("s1")["suggested"]) == (["repeat"], [])
    assert plan.gate("s2")["suggested"]
    assert api.call("finance-1", "GET", f"/gates/{plan.gate('s2')['id']}")["suggested"] == []
