"""What `plangate serve --demo` adds to a server."""

import logging
import socket
import threading
from importlib import import_module

import click
import httpx
from django.conf import settings

from accounts.links import issue_link
from accounts.models import Role
from plangate.demo.cast import assemble, user_named
from plangate.demo.client import Refused
from plangate.demo.story import Example, Story

EXAMPLES = ("refunds", "assistant", "shopping", "csv_export", "postage", "recall")

logger = logging.getLogger(__name__)


class Tour:
    def __init__(self, listener: socket.socket) -> None:
        examples: list[Example] = [import_module(f"plangate.examples.{name}.stories").EXAMPLE for name in EXAMPLES]
        self._live = [story for example in examples for story in example.live]
        # Pages list the newest first, and the shop should lead.
        self._past = [story for example in reversed(examples) for story in example.past]
        self._cast = assemble(examples, listener)
        visitors = user_named("newcomer", Role.ADMIN, ["finance"]), user_named("finance-2", Role.REVIEWER, ["finance"])
        self._links = [issue_link(None, user) if user.is_active else f"{user} is deactivated." for user in visitors]

    def begin(self) -> None:
        """Greet once the first plan is in the inbox, and then play the rest."""
        self._play(self._live[0])
        self._greet()
        for story in self._live:
            self._play(story)  # one at a time, so that the inbox has them in this order
            threading.Thread(target=self._play, args=[story, True], name="scripted agent", daemon=True).start()
        for story in self._past:
            self._play(story)

    def _greet(self) -> None:
        click.echo(
            f"The Plangate demo is serving at {settings.PLANGATE_URL}\n"
            f"Its shop is invented and its agents are scripts. Delete {settings.PLANGATE_HOME} to start again.\n\n"
            f"Sign in with this one-time link, and open the plan that the banner names:\n  {self._links[0]}\n\n"
            f"A large refund needs two people. To be the second, open this in a private window:\n  {self._links[1]}"
        )

    def _play(self, story: Story, to_the_end: bool = False) -> None:
        while True:
            try:
                story.play(self._cast, to_the_end=to_the_end)
            except httpx.ConnectError:
                pass  # the server is stopping, and the next start takes the plan up again
            except httpx.TransportError:
                continue  # a lost answer does no harm, since each move starts from the plan as it stands
            except Refused as refusal:
                logger.warning("The script for %s has stopped: %s", story.planner.plan_id, refusal)
            return
