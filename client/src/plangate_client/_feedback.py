"""What people said in Plangate, on its way to a model."""

from collections.abc import Iterable

from plangate_client.models import Feedback


class FeedbackQueue:
    """An answer that is asked for again repeats its feedback. This gives each piece out once."""

    def __init__(self) -> None:
        self._seen: set[int] = set()
        self._new: list[Feedback] = []

    def add(self, feedback: Iterable[Feedback]) -> None:
        for each in feedback:
            if each.id not in self._seen:
                self._seen.add(each.id)
                self._new.append(each)

    def take(self) -> list[Feedback]:
        taken = self._new[:]
        del self._new[: len(taken)]  # another thread may be adding
        return taken


def with_feedback(text: str, feedback: Iterable[Feedback]) -> str:
    return "\n\n".join(filter(None, [text, *(f"In Plangate, {each.text}" for each in feedback)]))
