"""Printing a policy's trial."""

import sys
from collections.abc import Iterator

import click

from plans.core.base.invisible import spelt_out
from plans.trial.report import DAYS, Trial

MOST_LISTED = 20


def run_with_progress(trial: Trial) -> None:
    """On standard error: as a bar for a terminal, and for a log as a line at each tenth of a long trial."""
    is_terminal, last = sys.stderr.isatty(), 0
    with click.progressbar(length=trial.size, label="Judging calls", file=sys.stderr, hidden=not is_terminal) as bar:
        for done in trial.run():
            bar.update(done - last)
            if not is_terminal and trial.size > 1000 and 10 * done // trial.size > 10 * last // trial.size:
                click.echo(f"Judged {done:,} of {trial.size:,} calls.", err=True)
            last = done


def print_trial(trial: Trial) -> None:
    for line in _lines(trial):
        click.echo(spelt_out(line).replace("\n", " "))


def _lines(trial: Trial) -> Iterator[str]:
    against = f"policy v{trial.against.number}" if trial.against.number else "the starter policy"
    yield f"Against {against}. Calls of the last {DAYS} days: {trial.judged:,}, of which waiting: {trial.waiting:,}."
    yield f"Changed: {trial.changed:,}. Loosened: {trial.loosened:,}."
    if overruled := len(trial.overruled):
        yield f"Of those that would newly run, people had rejected, edited or revoked {overruled:,}."
    if trial.warnings:
        yield from ("", "Warnings", *(f"  {each}" for each in trial.warnings))
    if trial.terms:
        yield from ("", "Loosened in its terms", *(f"  {term}" for term in trial.terms))
    if trial.ended:
        yield from ("", "Taken back", *(f"  {each}" for each in trial.ended))
    for shift, heading, entries in trial.groups:
        yield from ("", f"{'Loosened: ' if shift.is_loosened else ''}{heading} ({len(entries):,})")
        for entry in entries[:MOST_LISTED]:
            yield f"  {entry.place.plan_id} / {entry.place.step_id}: {entry.summary[:200]}"
            waits = "It waits now. " if entry.is_waiting else ""
            yield f"    {waits}Today it {entry.before.words}. With this change it {entry.after.words}."
            if entry.decided and entry.decided.is_stopped:
                yield f"    {entry.decided.words[:500]}"
            yield f"    {entry.place.url}"
        if len(entries) > MOST_LISTED:
            yield f"  And {len(entries) - MOST_LISTED:,} more, which --json lists."
    if trial.doubts:
        yield from ("", "Rules that could not be worked out")
    for doubt in trial.doubts.values():
        yield from (f"  {doubt.rule}. Calls: {doubt.calls:,}. {doubt.why}", f"    {doubt.place.url}")
    if trial.never_matched:
        yield from ("", f"Rules that never matched: {', '.join(trial.never_matched)}")
