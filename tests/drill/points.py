"""Named fault points. They are hooked into a process by the drill's launcher: the product has none of its own."""

import itertools
import os
import signal
from functools import partial

_EVENTS = {
    "attempt.started": "claim",
    "attempt.succeeded": "result",
    "attempt.failed": "result",
    "gate.decided": "decision",
}
POINTS = [
    "claim.before_commit",
    "claim.after_commit",
    "call.before",
    "call.after",
    "result.before_commit",
    "result.after_commit",
    "decision.before_commit",
    "decision.after_commit",
]


def install(folder):
    """The first process to reach a point that has a file in `folder` removes the file, and kills itself."""
    from django.db import transaction

    from plans.runtime.base import signals
    from plans.tools import http

    def reach(*names):
        for name in names:
            try:
                (folder / name).unlink()
            except FileNotFoundError:
                continue
            os.killpg(0, signal.SIGKILL)

    def around_commit(change, **_):
        for stage in {_EVENTS[entry.type] for entry in change.entries if entry.type in _EVENTS}:
            reach(f"{stage}.before_commit")
            transaction.on_commit(partial(reach, f"{stage}.after_commit"))

    def around_call(run, args, *more, call=http.call):
        tool, writes = run.url.rpartition("/")[2], "ref" in args
        if writes:
            reach("call.before", f"call.before:{tool}")
        result = call(run, args, *more)
        if writes and result.happened:
            reach("call.after", f"call.after:{tool}")
        return result

    signals.changed.connect(around_commit, weak=False)
    http.call = around_call


def duplicate_messages(tally):
    """Send every third message twice, and add a byte to the file `tally` for each."""
    from plangate.celery import app
    from plans.wakeups import task_queue

    turns = itertools.cycle([True, False, False])

    def twice(send):
        def sending(*args, **options):
            send(*args, **options)
            if next(turns):
                send(*args, **options)
                with tally.open("a") as file:
                    file.write(".")

        return sending

    app.send_task = twice(app.send_task)
    task_queue._Embedded._run = twice(task_queue._Embedded._run)
