import threading

from cachetools import TTLCache, cached
from django.contrib.auth.decorators import login_not_required
from django.db import Error, connection
from django.http import HttpRequest, JsonResponse
from django.utils import timezone
from django.utils.crypto import get_random_string

from accounts.models import SentForm
from ledger.db.transactions import writing

TRUSTED_SECONDS = 1  # anyone may ask, so not every request may cost a write


@login_not_required
def healthz(request: HttpRequest) -> JsonResponse:
    try:
        with connection.cursor() as cursor:
            cursor.execute("SELECT 1")
    except Error:
        return JsonResponse({"status": "The database cannot be reached."}, status=503)
    try:
        _write()
    except Error:
        return JsonResponse({"status": "The database takes no writes."}, status=503)
    return JsonResponse({"status": "ok"})


@cached(TTLCache(1, TRUSTED_SECONDS), lock=threading.Lock())
def _write() -> None:
    """Only a commit shows that the disk has room. This one leaves nothing behind."""
    with writing(urgent=True):
        SentForm.objects.create(key=get_random_string(64), sent_at=timezone.now()).delete()
