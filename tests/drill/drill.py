"""One run: start an installation and its cast, do harm, let it settle, and check."""

import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from tests.drill.bank import Bank
from tests.drill.cast import Cast
from tests.drill.checks import CHECKS, Evidence
from tests.drill.cluster import Cluster
from tests.drill.points import POINTS

RANDOM_KILLS = 4  # in each round of the named points
UPSETS = ["restart_postgres", "empty_redis", "restart_redis"]
STILL_SECONDS = 60  # longer than any lease or back-off, and than Celery waits to reconnect


@dataclass
class Report:
    figures: dict
    violations: dict


def run(home, *, setup, kills, seed, without=None, at=None, calm=False, say=print):
    with (
        Bank(seed, calm) as bank,
        Cluster(home, setup == "scaled", without) as cluster,
        ThreadPoolExecutor() as threads,
    ):
        cluster.callback(bank.shutdown)
        cluster.start(bank.policy())
        cast = Cast(cluster, bank, seed, calm)
        parts = [threads.submit(cast.keep, acting) for acting in (cast.plan, cast.work, cast.review)]
        try:
            _do_harm(cluster, random.Random(seed), kills, at, say)
            cast.submitting = False
            unsettled = _settle(cast)
        finally:
            cast.stopping.set()
            for part in parts:
                part.result()
        holders = [gate["plan_id"] for gate in cluster.items("/allowances")]
        evidence = Evidence(
            calls=list(bank.log),
            acknowledged=cast.acknowledged,
            events={plan_id: cluster.items(f"/plans/{plan_id}/events") for plan_id in (*cast.plans, *holders)},
            said=cast.said,
            messages={plan_id: cluster.items(f"/plans/{plan_id}/messages") for plan_id in cast.said},
            open_gates=cluster.items("/gates?state=open"),
            unsettled=unsettled,
        )
        violations = {check.__name__: list(check(evidence)) for check in CHECKS}
        violations["the_ledger_verifies"] = _verify(cluster)
        violations["no_unexpected_error"] = cluster.server_errors + cluster.faults_in_logs()
        return Report(_figures(cluster, evidence, set(holders)), violations)


def _do_harm(cluster, luck, kills, at, say):
    points = []
    for number in range(kills):
        points = points or ([at] if at else luck.sample(both := POINTS + [None] * RANDOM_KILLS, len(both)))
        time.sleep(luck.uniform(0.2, 2))
        point = points.pop()
        cluster.kill_at(point) if point else cluster.kill_any(luck)
        say(f"Kill {number + 1}: {point or 'at random'}")
        if cluster.scaled and number % 2 == 0:
            upset = UPSETS[number // 2 % len(UPSETS)]
            getattr(cluster, upset)(luck)
            cluster.upsets[upset] += 1


def _settle(cast):
    """The plans that are still unsettled when nothing has changed for a long time."""
    last, since = None, time.monotonic()
    while time.monotonic() < since + STILL_SECONDS:
        time.sleep(1)
        unsettled = cast.unsettled()
        # Twice, because a plan can slip between two of the lists as its state changes.
        if not unsettled and last == []:
            break
        if unsettled != last:
            last, since = unsettled, time.monotonic()
    return last


def _verify(cluster):
    done = cluster.first.cli("verify", status=None)
    return [done.stdout + done.stderr] if done.returncode else []


def _figures(cluster, evidence, holders):
    def doubts(type):
        return sum(event["data"]["kind"] == "in_doubt" for event in evidence.of(type))

    choices = Counter(decision.choice for decision in evidence.acknowledged)
    return {
        "kills": cluster.kills.total(),
        **{f"  {kind}": count for kind, count in sorted(cluster.kills.items())},
        **cluster.upsets,
        "duplicated tasks": (cluster.home / "duplicates").stat().st_size,
        "plans": len(evidence.events) - len(holders),
        "  succeeded": sum(event["stream"] not in holders for event in evidence.of("plan.succeeded")),
        "versions after the first": len(evidence.of("version.published")) - len(evidence.events),
        "acknowledged decisions": choices.total(),
        **{f"  {choice}": count for choice, count in sorted(choices.items())},
        "acknowledged messages": sum(map(len, evidence.said.values())),
        "writes asked of the bank": len(evidence.calls),
        "  took effect": sum(call.had_effect for call in evidence.calls),
        "attempts under an allowance": sum("allowance" in event["data"] for event in evidence.of("attempt.started")),
        "  calls under a standing one": len(evidence.of("allowance.drawn")),
        "attempts fenced": len(evidence.of("attempt.fenced")),
        "late results": len(evidence.of("attempt.late")),
        "doubts": doubts("gate.opened"),
        "  had happened": doubts("gate.approved"),
        "  had not": doubts("gate.rejected"),
        "  settled by a late result": doubts("gate.void"),
        "  left open": sum(gate["kind"] == "in_doubt" for gate in evidence.open_gates),
    }
