"""The server's half of the graph's tools: which step they land on, and how much of the graph is drawn."""

from urllib.parse import urlencode

from django.utils.functional import cached_property
from django.utils.translation import gettext

from accounts.http import Request
from plans.drawing.draw import Drawing, sketch
from plans.drawing.picture import Picture


class GraphSearch:
    """`context` is the part of the address that says which graph this is."""

    def __init__(self, request: Request, picture: Picture, context: dict[str, object]) -> None:
        self.picture, self.path, self._count = picture, request.path, len(picture.boxes)
        self.view = request.GET.get("view") if request.GET.get("view") in ("near", "whole") else None
        self.has_risky = any(box.mark for box in picture.boxes.values())
        self.words = request.GET.get("find", "").strip()
        self.chosen, self.complaint = request.GET.get("step"), ""
        if "next" in request.GET:
            self._land(picture.next_needing_attention(self.chosen), gettext("No step needs attention"))
        elif "risky" in request.GET:
            self._land(picture.next_risky(self.chosen), gettext("No step will stop"))
        elif self.words and "search" in request.GET:
            self._land(picture.find(self.words, self.chosen), gettext("No step matches"))
        known = {name: value for name, value in context.items() if value}
        self.kept = {**known, "view": self.view or "", "step": self.chosen or ""}

    @cached_property
    def drawing(self) -> Drawing:
        return sketch(self.picture, self.chosen, self.view)

    @property
    def offers_whole(self) -> bool:
        return self.is_folded or self.drawing.partial in ("asked", "large", "pending")

    @property
    def is_folded(self) -> bool:
        return len(self.picture.boxes) < self._count

    @property
    def whole_url(self) -> str:
        return f"{self.path}?{urlencode({**self.kept, 'view': 'whole'})}"

    def _land(self, step_id: str | None, complaint: str) -> None:
        self.chosen, self.complaint = (step_id, "") if step_id else (self.chosen, complaint)
