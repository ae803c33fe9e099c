"""What suggestions know about tools and programs. It only shapes what is offered, and never what is allowed."""

# The arguments of the assistants' tools that do not change where a call reaches.
_SEARCH = "pattern glob type output_mode context head_limit offset multiline -A -B -C -i -n -o"
FREE_ARGUMENTS = {
    "Bash": "timeout run_in_background",
    "Monitor": "timeout_ms persistent",
    "Edit": "old_string new_string replace_all",
    "Write": "content",
    "Read": "offset limit pages",
    "Grep": _SEARCH,
    "view_image": "detail",
    "WebFetch": "prompt",
}
FREE_ANYWHERE = {"timeout", "timeout_ms", "timeout_seconds"}

# Tools that a person means together, each with the argument that names its file.
EDITORS = {"Edit": "file_path", "Write": "file_path"}
READERS = {"Read": "file_path", "Grep": "path"}
OTHER_READERS = {"view_image": "path"}
SHELL = "Bash"

SYSTEM_FOLDERS = {"bin", "boot", "dev", "etc", "library", "private", "proc", "root", "run", "sbin", "sys", "system"}
SYSTEM_FOLDERS |= {"var", "windows"}
PROGRAM_FOLDERS = {"bin", "sbin", "usr", "opt"}  # where a file that is written may later be run


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Programs that delete, overwrite, reach other machines or show secrets, whatever their arguments are.
NEVER = _words(
    "chgrp chmod chown crontab curl dd ftp gpg kill killall launchctl ln mkfs mount mv nc ncat op openssl pass pkill "
    "printenv reboot rimraf rm rmdir rsync scp security set sftp shred shutdown socat ssh systemctl tar tee telnet "
    "trash truncate twine unlink unzip vault wget"
)
# A subcommand, a script or an option that holds one of these words does so too.
RISKY_WORDS = _words(
    "apply auth clean clear config credential credentials del delete deploy destroy discard down drop env erase flush "
    "force kill login migrate nuke password prod production promote prune publish purge push release remove reset "
    "restore rm rmi rollback secret secrets send ship submit teardown token truncate undo uninstall unpublish upload "
    "wipe yank"
)
# Subcommands that run whatever follows them.
RUN_ANYTHING = _words("dlx exec shell sh tool x")

# Programs that have no subcommands, so that their name says what they do.
PLAIN = _words(
    "ava basedpyright black c++ cc clang clang-format clang-tidy cp ctest eslint flake8 g++ gcc gofmt goimports isort "
    "javac jest mkdir mocha mypy oxlint phpunit prettier py_compile pylint pyright pytest rspec rubocop rustc rustfmt "
    "shellcheck stylelint touch tsc unittest vitest vue-tsc"
)
# Programs whose first word is a subcommand, and whose later ones are its operands.
ONE_SUBCOMMAND = _words(
    "biome bun bundle cargo composer deno dotnet flutter go golangci-lint mix npm pdm pip pip3 pnpm poetry ruff swift "
    "ty uv yarn"
)
# These have one more.
TWO_SUBCOMMANDS = {(name, "run") for name in ("bun", "npm", "pdm", "pnpm", "poetry", "uv", "yarn")}
TWO_SUBCOMMANDS |= {("bundle", "exec"), ("deno", "task"), ("go", "mod"), ("npm", "run-script"), ("uv", "pip")}
TWO_SUBCOMMANDS |= {(name, "cache") for name in ("npm", "pip", "poetry", "uv", "yarn")} | {("yarn", "npm")}

# The only beginnings that are suggested for git. `git checkout` would go on to `git checkout -- .`.
GIT = ("add", "commit", "merge", "cherry-pick", "revert", "init", "mv", "checkout -b", "switch -c", "worktree add")
GIT_FETCHES = ("clone", "fetch", "pull")

# Programs that act on other machines, and the only subcommands that are suggested for them.
REMOTE = _words(
    "aws az docker docker-compose fly flyctl gcloud gh glab helm heroku kubectl netlify podman pulumi supabase "
    "terraform tofu vercel wrangler"
)
REMOTE_READS = _words("build checks diff fmt images list logs ls plan ps status validate version view")
DATABASES = _words("mongo mongosh mysql psql redis-cli sqlite3")

# Interpreters, each with the words after which code is given inline.
INTERPRETERS = {
    **dict.fromkeys(("python", "pypy"), ("-c", "-")),
    **dict.fromkeys(("node", "bun", "tsx", "ts-node"), ("-e", "--eval", "-p", "--print", "-")),
    **dict.fromkeys(("lua", "perl", "ruby", "Rscript"), ("-e", "-")),
    "deno": ("eval",),
    "php": ("-r",),
}
