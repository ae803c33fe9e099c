"""A real `plangate serve --demo`."""

import re

from tests.support.services import until


def start_demo(server):
    """Returns the sign-in links that this start printed: the newcomer's, and the second approver's."""
    earlier = len(server.log) if server.process else 0
    server.start("--demo")
    return until(lambda: re.findall(r"(http\S+/link/\S+)\n.*(http\S+/link/\S+)\n", server.log[earlier:], re.DOTALL))[0]
