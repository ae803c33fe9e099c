"""Tools' names with `*`, which stands for any text."""

from fnmatch import fnmatchcase


def is_pattern(name: str) -> bool:
    return "*" in name


def covers(pattern: str, name: str | None) -> bool:
    """A name without `*` covers only itself."""
    if name is None or not is_pattern(pattern):
        return name == pattern
    return fnmatchcase(name, pattern.replace("[", "[[]").replace("?", "[?]"))
