from typing import Any

from django.conf import settings
from django.http import HttpRequest


def frame(request: HttpRequest) -> dict[str, Any]:
    """What the top bar needs on every page."""
    return {"is_demo": settings.PLANGATE_DEMO}
