"""Checking that the streams of a tree of plans vouch for each other. No Django: this also runs offline."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from ledger.errors import Broken


class Links:
    """What one stream says of its parent and its children. It keeps nothing for a plan that is in no tree."""

    def __init__(self) -> None:
        self.hashes: dict[int, str] = {}
        self.handed_over: set[tuple[str, int, str]] = set()  # step, attempt and digest
        self.events: list[dict[str, Any]] = []

    def note(self, event: dict[str, Any], data_text: str | None, hash: str) -> None:
        if data_text and event["type"].startswith("delegation."):
            self.events.append({**event, "data": json.loads(data_text)})
        elif data_text and event["type"] == "attempt.started" and '":delegate"' in data_text:
            self.handed_over.add((event["step"], event["attempt"], json.loads(data_text)["digest"]))
        if self.events or self.handed_over:
            self.hashes[event["seq"]] = hash

    def children(self) -> dict[str, tuple[str, int]]:
        started = (event for event in self.events if event["type"] == "delegation.started")
        return {event["data"]["child"]: (event["step"], event["attempt"]) for event in started}


def check_links(streams: Mapping[str, Links]) -> int:
    """Returns how many children have their parent among these streams, which were read at one moment. Raises Broken."""
    children = {name: links.children() for name, links in streams.items()}
    for name, links in streams.items():
        for event in links.events:
            try:
                objection = next(_objections(name, event, streams, children), None)
            except (KeyError, TypeError):
                objection = "it is signed, but it is not a well-formed event."
            if objection:
                raise Broken(f"Event {event['seq']} of {name}", objection)
    return sum(map(len, children.values()))


def _objections(
    name: str, event: dict[str, Any], streams: Mapping[str, Links], children: Mapping[str, dict[str, tuple[str, int]]]
) -> Iterator[str]:
    data, is_upward = event["data"], event["type"] == "delegation.accepted"
    other = data["parent" if is_upward else "child"]
    if other not in streams:
        if not is_upward:  # a reader may see a child and not its parent, but never the other way round
            yield f"it names the child plan {other}, which is missing."
        return
    if streams[other].hashes.get(data["head"]["seq"]) != data["head"]["hash"]:
        yield f"it vouches for an event {data['head']['seq']} of {other}, and that stream has another."
    if is_upward:
        if (data["step"], data["attempt"], data["digest"]) not in streams[other].handed_over:
            yield f"{other} did not hand over the step {data['step']} with that digest."
        if children[other].get(name) != (data["step"], data["attempt"]):
            yield f"{other} does not name this plan as the child of {data['step']}."
    elif not any(each["data"].get("parent") == name for each in streams[other].events):
        yield f"{other} does not name this plan as its parent."
