"""Two sources of context that give different answers, for a policy to move between."""

lookups = []


def old(**_):
    lookups.append("old")
    return "old"


def new(**_):
    lookups.append("new")
    return "new"


def looking_in(books):
    """A policy's tools, with `pay` looking its order up in these books."""
    return {
        "books": {"risk": "read", "run": {"python": f"{__name__}:{books}"}},
        "pay": {"risk": "high", "context": {"order": {"tool": "books"}}},
    }
