"""The call into Graphviz. It holds the GIL and has no timeout, so it runs only in `plans.core.base.sandbox`."""


def run_dot(source: str) -> str:
    """The laid-out graph, in Graphviz's `plain` format."""
    import pygraphviz  # here, so that the server itself never loads the library

    return str(pygraphviz.AGraph(string=source).draw(format="plain", prog="dot").decode())
