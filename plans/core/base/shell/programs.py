"""What Plangate knows about programs. One that is not listed here may do anything.

The verifier reads stored calls by these tables, so to take something out can make an honest export fail.
"""

from typing import Literal, NamedTuple


class Program(NamedTuple):
    """Options are separated by spaces. `-o` is also found in `-uo`, and `--output` as `--out` or `--output=x`."""

    only_reads: bool = True
    opens: Literal["files", "names", "nothing"] = "files"
    writes: str = ""  # options with which it writes, runs another program, or reads files that the line does not name
    flags: str | None = None  # if given, any other option is taken to write
    most_operands: int | None = None  # a further one is written
    hidden: str = ""  # options with which it goes through hidden or ignored files
    globs: str = ""  # options whose value is a pattern of names, which overrides ignore files
    texts: str = ""  # options whose value is no path
    script: str | None = None  # if given, its first operand is no path, and must match this
    script_options: str = ""  # options after which the first operand may be a path after all


_FILES, _NAMES, _NOTHING = Program(), Program(opens="names"), Program(opens="nothing")
_ANY = r"(?s).*"
_CONTEXT = "-e --regexp -A -B -C -m"
_GREP = Program(
    hidden="-r -R --recursive --dereference-recursive -d --directories",
    texts=_CONTEXT,
    script=_ANY,
    script_options="-e --regexp -f --file --exclude-from",
)
_GIT_LOG = Program(writes="--output --ext-diff", hidden="--no-index", texts="--grep --author -S -G")
_LINES = r"(?:\d+|\$)(?:,(?:\d+|\$))?p"
_SED_TEXT = r"(?:[^/\\\n]|\\[^/\n])*"

PROGRAMS: dict[str, Program] = {
    **dict.fromkeys(("basename", "dirname", "echo", "false", "pwd", "sleep", "tr", "true"), _NOTHING),
    **dict.fromkeys(("uname", "whoami"), _NOTHING),
    **dict.fromkeys(("which", "command -v"), Program(opens="nothing", flags="-a")),
    **dict.fromkeys(("cat", "cmp", "comm", "head", "nl", "tac", "tail", "wc"), _FILES),
    **dict.fromkeys(("du", "ls", "readlink", "realpath", "stat"), _NAMES),
    **dict.fromkeys(("grep", "egrep", "fgrep"), _GREP),
    "cd": Program(opens="names", flags="", most_operands=1),
    "cut": Program(texts="-d --delimiter"),
    "file": Program(flags="-b -i --mime --mime-type"),
    "find": Program(
        opens="names",
        writes="-delete -exec -execdir -ok -okdir -fls -fprint -fprint0 -fprintf -files0-from",
        texts="-name -iname -path -ipath -regex -iregex",
    ),
    "jq": Program(flags="-c -e -j -r -s -M -S", script=r"(?s)(?!.*(?:env|ENV|import|include)).*"),
    "rg": Program(
        writes="--pre --hostname-bin -z --search-zip --type-add",
        hidden="-u --unrestricted -. --hidden --no-ignore* --ignore-file -L --follow",
        globs="-g --glob --iglob",
        texts=f"{_CONTEXT} -t --type",
        script=_ANY,
        script_options="-e --regexp -f --file --files --ignore-file",
    ),
    "sed": Program(flags="-n -E -r", script=rf"{_LINES}(?:; ?{_LINES})*|s/{_SED_TEXT}/{_SED_TEXT}/g?"),
    "sort": Program(writes="-o --output -T --temporary-directory --compress-program --files0-from", texts="-t"),
    "test": Program(opens="names", flags="-d -e -f -s"),
    "tree": Program(opens="names", writes="-o -R --fromfile --fromtabfile --hintro --houtro", texts="-I -P"),
    "uniq": Program(most_operands=1),
    **dict.fromkeys(("git diff", "git log", "git rev-list", "git shortlog", "git show", "git stash list"), _GIT_LOG),
    **dict.fromkeys(("git describe", "git ls-files", "git ls-tree", "git merge-base", "git rev-parse"), _NAMES),
    **dict.fromkeys(("git check-ignore", "git status", "git worktree list"), _NAMES),
    "git blame": _GIT_LOG,
    "git branch": Program(
        opens="names",
        flags="-a -r -v -vv -av -avv --all --remotes --verbose --list --show-current --no-color",
        texts="--contains --merged --no-merged --points-at --sort --format",
        most_operands=0,
    ),
    "git branch --list": Program(opens="names", flags="-a -r -v -vv"),
    "git commit": Program(only_reads=False, texts="-m -am --message"),
    "git grep": _GREP._replace(
        writes="-O --open-files-in-pager", hidden="--untracked --no-index --no-exclude-standard"
    ),
    "git merge": Program(only_reads=False, texts="-m --message"),
    "git tag": Program(opens="names", flags="-l --list", most_operands=0),
}
UNKNOWN = Program(only_reads=False)


class Runner(NamedTuple):
    """A program that runs the command which follows it."""

    is_transparent: bool  # the command is the one that would run without it, so an allowance for that covers it
    flags: str = ""  # with any other option, the command is not looked for
    valued: str = ""
    operands: int = 0  # of its own
    only_reads: bool = False


RUNNERS: dict[tuple[str, ...], Runner] = {
    ("timeout",): Runner(is_transparent=True, operands=1, only_reads=True),
    ("uv", "run"): Runner(
        is_transparent=True,
        flags="-q --quiet --frozen --locked --no-sync --offline --dev --all-extras --all-groups",
        valued="--extra --group",
    ),
    **dict.fromkeys([("bundle", "exec"), ("pnpm", "exec"), ("poetry", "run")], Runner(is_transparent=True)),
    # These may fetch the program, or find something else under its name.
    **dict.fromkeys([("bunx",), ("npx",), ("uvx",), ("python", "-m"), ("python3", "-m")], Runner(is_transparent=False)),
    **dict.fromkeys([("hatch", "run"), ("pdm", "run"), ("pipenv", "run")], Runner(is_transparent=False)),
}

# Programs that may run any of their later words, and those that run text which cannot be seen from here.
WRAPPERS = {"builtin", "busybox", "chroot", "command", "doas", "env", "exec", "find", "flock", "ionice", "nice"}
WRAPPERS |= {"nohup", "setsid", "stdbuf", "sudo", "time", "xargs"}
WRAPPERS |= {words[0] for words in RUNNERS if words[-1] != "-m"}
SHELLS = {".", "alias", "ash", "bash", "dash", "eval", "fish", "ksh", "sh", "source", "su", "trap", "watch", "zsh"}

# After one of these, the shell may be in another folder, or take a program's name for something else.
CHANGE_THE_SHELL = {".", "alias", "builtin", "chdir", "command", "declare", "enable", "eval", "exec", "export", "hash"}
CHANGE_THE_SHELL |= {"popd", "pushd", "read", "set", "setopt", "shopt", "source", "trap", "typeset", "unset"}

VIRTUAL_ENVIRONMENTS = {".venv", "venv", "env"}

# A pattern of names that ends in one of these is a search of source code, and no way to ask for a file of secrets.
SOURCE_SUFFIXES = {".c", ".cc", ".cjs", ".cpp", ".cs", ".css", ".dart", ".ex", ".go", ".h", ".hpp", ".html", ".java"}
SOURCE_SUFFIXES |= {".js", ".jsx", ".kt", ".lua", ".md", ".mjs", ".php", ".py", ".pyi", ".rb", ".rs", ".rst", ".scala"}
SOURCE_SUFFIXES |= {".scss", ".svelte", ".swift", ".ts", ".tsx", ".vue"}
