"""Playing one example on a throwaway server, and printing what its ledger holds."""

import os
import signal
import socket
import tempfile
from collections import Counter
from concurrent.futures import Future
from pathlib import Path

import click

from plangate.cli.database import set_up
from plangate.demo.client import Plan
from plangate.demo.environment import isolate
from plangate.demo.story import Example


def run(example: Example) -> None:
    with tempfile.TemporaryDirectory(prefix="plangate-") as folder, socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        isolate(Path(folder))
        set_up()
        from plangate.demo.cast import assemble
        from plangate.server import http

        cast = assemble([example], listener)
        outcome: Future[None] = Future()

        def play() -> None:
            try:
                for story in example.past:
                    click.echo("\n".join(account(story.play(cast))))
                outcome.set_result(None)
            except Exception as error:
                outcome.set_exception(error)
            os.kill(os.getpid(), signal.SIGTERM)

        http.run(listener, play)
        if not outcome.done():
            raise SystemExit("Stopped before the end.")
        outcome.result()


def account(plan: Plan) -> list[str]:
    """What happened to a plan, from its events."""
    lines, spent = [f"{plan.id}: {plan.fields['goal']}"], 0.0
    for event in plan.events():
        data, actor, step = event["data"], event["actor"], event["step"]
        match event["type"]:
            case "attempt.succeeded" | "attempt.failed":
                spent += data["cost"]
            case "version.published" if data["why"]:
                lines.append(f"  v{event['version']}: {data['why']}")
            case "version.refused":
                lines += [f"  refused, {problem['code']}: {problem['message']}" for problem in data["problems"]]
            case "trigger.raised":
                lines.append(f"  {data['reason']}: {' '.join(str(data['evidence']).split())[:240]}")
            case "gate.decided" if step:
                lines.append(f"  {actor} at {step}: {data['decision']}")
    states = Counter(step["state"] for step in plan.steps.values())
    steps = ", ".join(f"{count} {state}" for state, count in states.items())
    budget = plan.fields["cost"]["budget"]
    return [*lines, f"  => {plan.state}. Steps: {steps}." + (f" Spent {spent:g} of {budget:g}." if budget else ""), ""]
