"""Drawing a report as one file that needs no network, and signing it."""

from pathlib import Path
from typing import Any

from django.conf import settings
from django.http import HttpResponse
from django.template.loader import render_to_string
from django.utils import timezone
from django.utils.cache import add_never_cache_headers
from django.utils.http import content_disposition_header
from django.utils.safestring import SafeString

from ledger import signed_report
from ledger.keys import signer

HTML = "text/html"


def signed_file(template: str, context: dict[str, Any], export: str = "") -> str:
    key, folder = signer(), Path(settings.ASSETS_DIR, "static", "css")
    styles = SafeString("".join((folder / name).read_text("utf-8") for name in ("values.css", "report.css")))
    about = {"styles": styles, "made_at": timezone.now(), "key": key.public, "site": settings.PLANGATE_URL}
    html: str = render_to_string(template, context | about)
    html = signed_report.with_export(html, export) if export else html
    return signed_report.with_signature(html, key.sign, key.public.id, key.handovers)


def as_download(content: str, name: str, content_type: str = HTML) -> HttpResponse:
    """Saving a page that a browser has opened would rewrite it, and break its signature."""
    response = HttpResponse(content, content_type=f"{content_type}; charset=utf-8")
    response["Content-Disposition"] = content_disposition_header(True, name) or ""
    add_never_cache_headers(response)
    return response
