"""What a person typed into a form."""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponseBase

# The fields that hold a person's own words. Any other may hold a secret, which must not reach a session.
PROSE = ("comment", "text", "evidence", "reason")
MAX_KEPT = 10_000


def plain_line_breaks(
    get_response: Callable[[HttpRequest], HttpResponseBase],
) -> Callable[[HttpRequest], HttpResponseBase]:
    """Middleware. A browser sends each line break of a form as CR LF, and nobody typed the CR."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        if request.method == "POST" and not request.path_info.startswith("/api/"):
            posted = request.POST.copy()
            for name, values in request.POST.lists():
                posted.setlist(name, [value.replace("\r\n", "\n") for value in values])
            request.POST = posted  # type: ignore[assignment]
        return get_response(request)

    return middleware


def typed_words(request: HttpRequest) -> str:
    return "\n\n".join(words for name in PROSE if (words := request.POST.get(name, "").strip()))


def keep_unsent(request: HttpRequest) -> None:
    """For a form that came from someone who is signed out. The first page after signing in says so."""
    request.session["unsent"] = {"words": typed_words(request)[:MAX_KEPT]}


def take_unsent(request: HttpRequest) -> dict[str, str] | None:
    unsent: dict[str, str] | None = request.session.pop("unsent", None)
    return unsent
