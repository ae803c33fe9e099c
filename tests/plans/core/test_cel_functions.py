import pytest

from plans.core.cel import expressions, interpreter

UNKNOWN = None


def value(expression, text):
    (found,) = expressions.evaluate([expression], {"args": {"x": text}})
    return UNKNOWN if isinstance(found, interpreter.Error) else found


@pytest.mark.parametrize(
    ("expression", "yes", "no", "unknown"),
    [
        (
            'runs(args.x, ["rm", "git push"])',
            ["ls && rm a", "/bin/RM a", "r''m a", "sudo -u x rm a", "ls | xargs rm", "git -C . push", "git pu?h"],
            ["echo rm", "git status", "rmdir a", "git add *.py", "find . -name a"],
            ["$(echo rm) a", "A=1 ls", "ls > a", "sh -c 'rm a'", "sudo bash a", "env -S 'rm a'", "r? a", "", 5],
        ),
        (
            'runs_only(args.x, ["git status", "pytest"])',
            ["git status -s && pytest 2>&1"],
            ["git status; rm a", "git statusx", "./pytest"],
            ["pytest `rm a`", "pytest &"],
        ),
        (
            'mentions(args.x, [".env*", "*.pem", ".ssh/"])',
            ["cat .env", "cat a/../.e*", "cat key.p?m", "git show HEAD:.env", "x --file=.env", "cat ~/.ssh/{a,b}"],
            ["cat *.py", "pytest a.py::test_env", "ls ssh"],
            ["cat $FILE"],
        ),
        (
            'path_matches(args.x, [".claude/settings*.json", ".ssh/"])',
            ["/p/.claude/settings.local.json", "/p/.Claude/a/../settings.json", "~/.ssh/keys/a"],
            ["/p/.claude/settings.json/a", "/p/.ssh/../a", "/p/settings.json"],
            ["../a", "/p/%2e%2e/a"],
        ),
        ('under(args.x, "/p/src")', ["/p/src/a/../b"], ["/p/src2", "/p/src/../a"], ["src/a", "/p/src/..;/a"]),
        ('commands(args.x) == [["a", "b c"], ["d"]]', ["a 'b c' | d"], ["a b c | d"], ["a &"]),
        (
            'patched_paths(args.x) == ["a", "b c"]',
            ["*** Update File: a\n*** Move to: b c \n+*** Add File: d"],
            ["*** Delete File: a"],
            ["--- a"],
        ),
    ],
)
def test_what_cannot_be_known_is_neither_true_nor_false(expression, yes, no, unknown):
    expected = dict.fromkeys(yes, True) | dict.fromkeys(no, False) | dict.fromkeys(unknown, UNKNOWN)
    assert {text: value(expression, text) for text in expected} == expected
