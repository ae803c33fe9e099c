"""The lists of steps that a page may cut short, by the names under which the Steps tab gives them whole."""

from django.utils.translation import gettext_lazy

from plans.queries.status import PlanStatus

MOST_LINKED = 12  # as in step_links.html

CAPTIONS = {
    "after": gettext_lazy("Steps that need {name}"),
    "before": gettext_lazy("Steps needed by {name}"),
    "covers": gettext_lazy("Steps that cover {name}"),
    "assumes": gettext_lazy("Steps that assume {name}"),
    "trigger": gettext_lazy("Steps in the scope of trigger {name}"),
}


def related(status: PlanStatus, relation: str, key: str) -> list[str]:
    graph = status.graph
    match relation:
        case "after":
            return list(graph.dependents.get(key, []))
        case "before" if key in graph.nodes:
            return list(graph.nodes[key].edges)
        case "covers":
            return [id for id, spec in graph.specs.items() if key in spec.covers]
        case "assumes":
            return [id for id, spec in graph.specs.items() if key in spec.assumes]
        case "trigger":
            return [id for trigger in status.triggers if str(trigger.pk) == key for id in status.scope(trigger)]
    return []
