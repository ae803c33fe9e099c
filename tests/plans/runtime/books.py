"""Two sources of context that give different answers, for a policy to move between."""


def old(**_):
    return "old"


def new(**_):
    return "new"


def looking_in(books):
    """A policy's tools, with `pay` looking its order up in these books."""
    return {
        "books": {"risk": "read", "run": {"python": f"{__name__}:{books}"}},
        "pay": {"risk": "high", "context": {"order": {"tool": "books"}}},
    }
