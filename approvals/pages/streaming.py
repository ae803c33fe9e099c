"""Downloads and pages that are sent as they are made."""

from collections.abc import AsyncIterator, Iterator

from asgiref.sync import sync_to_async
from django.conf import settings
from django.core.handlers.asgi import ASGIRequest
from django.http import HttpRequest, StreamingHttpResponse
from django.utils import translation
from django.utils.http import content_disposition_header

from ledger.db.transactions import release_connection


def download(request: HttpRequest, chunks: Iterator[str], name: str, content_type: str) -> StreamingHttpResponse:
    """Programs read it, so it is English."""
    with translation.override(settings.LANGUAGE_CODE):
        response = streamed(request, chunks, content_type)
    response["Content-Disposition"] = content_disposition_header(True, name) or ""
    return response


def streamed(request: HttpRequest, chunks: Iterator[str], content_type: str) -> StreamingHttpResponse:
    chunks = _in_language(chunks, translation.get_language())
    # Under ASGI, Django would gather a plain iterator into a list first.
    content = _asynchronously(chunks) if isinstance(request, ASGIRequest) else chunks
    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    return StreamingHttpResponse(content, content_type=content_type, headers=headers)


def _in_language(chunks: Iterator[str], language: str) -> Iterator[str]:
    """They are made after the middleware has returned."""
    while True:
        with translation.override(language):
            chunk = next(chunks, None)
        if chunk is None:
            return
        yield chunk


async def _asynchronously(chunks: Iterator[str]) -> AsyncIterator[str]:
    def following() -> str | None:
        try:
            return next(chunks, None)
        finally:
            release_connection()  # the reader may be slow

    while (chunk := await sync_to_async(following)()) is not None:
        yield chunk
