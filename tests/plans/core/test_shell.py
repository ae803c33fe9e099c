"""Reading a line of shell, held against a real bash."""

import random
import shlex
import shutil
import subprocess

import pytest

from plans.core.base import shell
from plans.core.base.workspace import Workspace, can_be_project

SHOP = Workspace("/code/shop", "/code/shop")
MESSAGE = "\"$(cat <<'END'\n{}\nEND\n)\""


def only(line, workspace=SHOP):
    (command,) = shell.read_line(line, workspace)
    return command


def test_a_command_has_its_program_words_and_folder():
    line = "source .venv/bin/activate && (cd api && timeout 9 uv run --frozen pytest -q 2>&1) && git -C docs status"
    activation, cd, test, status = shell.read_line(line, SHOP)
    assert (activation.activates_environment, activation.only_reads, cd.only_reads) == (True, False, True)
    assert (test.runner, test.program, test.arguments) == (("timeout", "uv", "run"), "pytest", ("-q",))
    assert (test.folder, test.only_reads, test.text) == ("/code/shop/api", False, "timeout 9 uv run --frozen pytest -q")
    assert (status.folder, status.arguments, status.only_reads) == ("/code/shop/docs", ("status",), True)


@pytest.mark.parametrize(
    ("line", "part"),
    [
        *(("ls > notes", "> notes"), ("ls 2>/dev/null.txt", "2>/dev/null.txt"), ("cat $FILE", "$FILE")),
        *(("A=1 ls", "A=1 ls"), ("ls; for a in b", "for a in b"), ("ls &", "&"), ("((a))", "((a))")),
        *(("cat <<END\n$(a)\nEND", "<<END"), ("cat <<'END'\na", "<<END"), ("ls &>/dev/null a", "&>/dev/null a")),
        ("a " + MESSAGE.format("END)"), "\"$(cat <<'END'"),
        ("a " + MESSAGE.format('1) "; b; "'), "\"$(cat <<'END'"),
    ],
)
def test_what_is_not_understood_is_named(line, part):
    with pytest.raises(shell.NotUnderstood) as stopped:
        shell.read_line(line, SHOP)
    assert stopped.value.part == part


def test_a_message_is_one_word():
    text = "Fix total() for $5\n\nIt's `round`, as in (1).\n2) And more"
    assert only(f"git commit -m {MESSAGE.format(text)}").words == ("git", "commit", "-m", text)


def test_which_commands_only_read():
    reading = ["find . -name '*.py' -type f", "sort -u a", "uniq -c a", "which node", "sleep 2", "git branch -a"]
    reading += ["git rev-parse HEAD", "git --no-pager log -3", "sed -n 1,9p a", "timeout 5 ls", "git diff -- *.py"]
    writing = ["find . -delete", "find . -exec ls {} +", "find *", "sort -uo a b", "sort --out=a", "uniq a b", "./ls"]
    writing += ["git branch new", "git branch -D a", "git -c a=b status", "git diff --outp=a", "sort {-oa,b}", "tee a"]
    writing += ["sed -n 1p -i a", "sed -n '1w a' b", "rg --pre x a", "rg a *.py", "uv run ls", "test -v a", "jq env a"]
    assert [line for line in reading + writing if only(line).only_reads] == reading


def test_which_searches_take_in_hidden_files():
    hidden = ["grep -rn a .", "grep -d recurse a .", "grep --recur a", "grep {-r,a} .", "rg -uu a", "rg --hidden a"]
    hidden += ["rg --no-ignore-vcs a", "rg -g '*' a", "rg -g*.local a", "rg --glob=.e* a", "git grep --untracked a"]
    others = ["grep -n a b.py", "rg -n a src", "rg -n -g '*.{js,ts}' a", "rg -g '!dist' a", "git grep a", "ls -a"]
    assert [line for line in hidden + others if only(line).searches_hidden] == hidden


def test_which_lines_stay_in_the_project():
    inside = ["cat a/../b", "cd a && cat ../b", "(cd a); cat b", "grep /api/ a", "cut -d/ -f1 a", "echo /etc", "ls"]
    inside += ["cat {a,b}.py /dev/null", "git -C /code/shop/.claude/worktrees/w log", "git commit -m /api"]
    outside = ["cat ../b", "cd a; cat ../b", "cd a || cat ../b", "cd a | cat ../b", "(cd a) && cat ../b", "cd", "cd -"]
    outside += ["cat ~/a", "cat ~ada/a", "cat {a,/etc/b}", "cat .*/a", "grep -f /etc/a b", "grep -e a /etc/b", "ls /"]
    outside += ["grep a --label -e /etc/b", "sort --x=/etc/a", "grep -f/etc/a b", "git -C .. log", "echo /etc/*"]
    outside += ["pushd a && ls", "source a && ls", "cat link", "cat /code/shop2/a"]
    linked = Workspace("/code/shop", "/code/shop", {"/code/shop/link": ["/etc/a"]})
    stays = [line for line in inside + outside if all(c.stays_in(SHOP.root) for c in shell.read_line(line, linked))]
    assert stays == inside


def test_a_home_or_the_top_of_a_disk_is_no_project():
    projects = ["/code", "/home/ada/shop", "/root/shop", "/srv/a/home", r"C:\Users\ada\shop", "/mnt/data"]
    others = ["/", "/home", "/home/ada/", "/Users/ada", "/root", "/var/home/ada", "C:\\", r"c:\users\ada", "~", "shop"]
    others += ["/mnt/c/Users/ada", "/home/ada/shop/..", "/opt/me", "/opt"]
    assert [folder for folder in projects + others if can_be_project(folder, "/opt/me")] == projects


WORDS = ["a", "'b c'", '"d;\\$e"', "f\\ g", "-h", "'#'", "i#j", "!", '"k$"', "'\n'", MESSAGE.format("$(no) `no`; no")]
TAILS = [*[""] * 5, " 2>/dev/null", " >/dev/null 2>&1", " &>/dev/null", " </dev/null", " >&2", " <<'END'", " # no"]
JOINTS = [" && ", " || ", "; ", "\n", " | ", " &&\n", "\nno; 'no\nEND\n"]
NOISE = [*"'\"\\$`(){}<>#&|;\n ", "$(no)", ">out", "\\\n", "END"]


def random_line(chance, depth=0):
    def command():
        if depth < 2 and chance.random() < 0.15:
            return f"({random_line(chance, depth + 1)})"
        if chance.random() < 0.25:
            return f"cd {chance.choice(['in', 'in', 'missing'])}"
        return " ".join([chance.choice(["ok", "fails"]), *chance.sample(WORDS, chance.randint(0, 2))])

    line = "".join(command() + chance.choice(TAILS) + chance.choice(JOINTS) for _ in range(chance.randint(0, 3)))
    line += command()
    at = chance.randint(0, len(line))
    return line[:at] + chance.choice(NOISE) + line[at:] if chance.random() < 0.3 else line


def test_bash_runs_what_was_read_and_where(tmp_path):
    """`cat` is the only program on the path, so each other command reaches the stub, which notes its words."""
    top, log, programs = tmp_path / "top", tmp_path / "log", tmp_path / "bin"
    (top / "in/in").mkdir(parents=True)
    programs.mkdir()
    (programs / "cat").symlink_to(shutil.which("cat"))
    chance, read = random.Random(0), {}
    while len(read) < 300:
        line = random_line(chance)
        try:
            read[line] = shell.read_line(line, Workspace(str(top), str(top)))
        except shell.NotUnderstood:
            continue
    stub = f"""command_not_found_handle() {{
        local IFS=^; printf '%s@' "$n^$PWD^${{*//$'\\n'/%}}" >> {log}; [[ $1 != fails ]]; }}\n"""
    script = stub + "".join(f"(n={n}; eval {shlex.quote(line)})\n" for n, line in enumerate(read))
    (tmp_path / "script").write_text(script)
    command, options = [shutil.which("bash"), "--norc", tmp_path / "script"], {"capture_output": True, "text": True}
    done = subprocess.run(command, cwd=top, env={"PATH": str(programs)}, stdin=subprocess.DEVNULL, **options)
    assert ("syntax error" in done.stderr, "here-document" in done.stderr) == (False, False)
    assert not [path for path in top.rglob("*") if path.is_file()]
    ran = [entry.replace("%", "\n").split("^") for entry in log.read_text().split("@")[:-1]]
    for number, (line, commands) in enumerate(read.items()):
        own = [(folder, tuple(words)) for n, folder, *words in ran if n == str(number)]
        for folder, words in own:
            same = [each for each in commands if each.words == words or any(word.expands for word in each.written)]
            assert any(folder in map(str, each.folders) or None in each.folders for each in same), line
        if "&&" not in line and "||" not in line:
            assert len(own) == sum(each.program != "cd" and "/" not in each.program for each in commands), line
    assert len(ran) > 300


def test_a_line_that_is_too_much_to_follow_may_do_anything():
    for line in ("cat" + " a" * 600, "ls; " * 300, "git" + " -C a" * 9 + " log", "cat " + "{a,b}" * 9):
        assert not shell.read_line(line, SHOP)[-1].only_reads
