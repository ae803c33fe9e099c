"""The Inbox and Audit with 50 teams, against the same plans with none. It uses SQLite, in a throwaway data folder.

uv run python -m benchmarks.teams --events 100000
"""

import os
from statistics import median

import click
import django
import pytest

from benchmarks.report import milliseconds, report
from tests.support.api import pay, step
from tests.support.trees import apply_policy, child, handed

TEAMS, GATES_EACH, ROUNDS = 50, 20, 6
PAGES = ("/", "/?tab=decided", "/audit/", "/audit/?q=refund", "/audit/?outcome=rejected")


@click.command()
@click.option("--events", default=100_000, show_default=True, type=click.IntRange(10_000))
@click.option("--trees", default=0, help="Also add so many plans that delegate.")
def main(events, trees):
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    from django.conf import settings
    from django.core.management import call_command

    from accounts.models import User
    from benchmarks import ledger_seed
    from plans.models import Plan
    from tests.support.local import Local

    settings.ALLOWED_HOSTS.append("testserver")
    call_command("migrate", verbosity=0)
    api, teams = Local(pytest.MonkeyPatch()), {f"bot-{n}": f"team-{n}" for n in range(TEAMS)}
    ledger_seed.fill(ledger_seed.run_samples(api), events)
    copies = list(Plan.objects.filter(plan_id__startswith="copy-").values_list("pk", flat=True))
    for n, (agent, team) in enumerate(teams.items()):
        api.add_user(agent, "agent")
        api.add_user(f"in-{team}", "reviewer", [team])
        own = [pk for at, pk in enumerate(copies) if at // 5 % TEAMS == n]
        Plan.objects.filter(pk__in=own).update(owner=User.objects.get(name=agent))
        plan = api.submit([pay(f"p{k}", k) for k in range(GATES_EACH + 2)], agent)
        for gate in plan.gates()[:2]:
            plan.decide(gate)
    if trees:
        api.add_user("helper", "agent")
        apply_policy(api)
        for _ in range(trees):
            child(api.submit([handed()]), [step("a")])
    api.add_user("in-all-but-one", "reviewer", list(teams.values())[1:])
    policies = [{}, {"agents": {agent: {"seen_by": [team]} for agent, team in teams.items()}}]
    clients = {name: api.signed_in(name) for name in ("in-team-0", "in-all-but-one", "admin")}
    times = {(name, page): ([], []) for name in clients for page in PAGES}

    def load(name, page):
        assert clients[name].get(page).status_code == 200

    for _ in range(ROUNDS):  # in turns, so that the machine's mood favours neither
        for which, policy in enumerate(policies):
            api.apply_policy(**policy)
            for (name, page), taken in times.items():
                taken[which].extend(milliseconds(load, name, page) for _ in range(3))
    for (name, page), taken in times.items():
        without, with_teams = map(median, taken)
        report(page, with_teams / without, "times", person=name, ms=round(with_teams), teams=TEAMS, target=1.3)


if __name__ == "__main__":
    main()
