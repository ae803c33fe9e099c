"""Which of the agent's spans an event belongs under."""

from audit.story import Entry, Story


def traceparents(story: Story) -> dict[int, str]:
    """By `seq`. A step has the one that came with its call, or else with the version that brought or changed it.

    Anything else of a plan has the latest. A call that came with none has none: its run may span many traces.
    """
    found, latest = {}, ""
    of_step: dict[str, str] = {}
    for event in story.events:
        if event["type"] == "version.proposed":
            latest = event["data"].get("traceparent", latest)
        elif event["type"] == "version.published":
            proposal, diff = story.proposals[event["version"]], event["data"]["diff"]
            own = proposal["data"].get("traceparent", "")
            of_step |= dict.fromkeys(diff["added"], own if own or _adds_a_call(proposal) else latest)
            of_step |= dict.fromkeys([*diff["changed"], *diff["invalidated"]] if own else (), own)
        if traceparent := of_step.get(event["step"], latest):
            found[event["seq"]] = traceparent
    return found


def _adds_a_call(proposal: Entry) -> bool:
    return any(
        each["op"] == "insert" and each["step"].get("literal_args") for each in proposal["data"].get("patch", ())
    )
