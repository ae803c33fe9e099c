"""What a verifier needs: an export or a report, and the key."""

from typing import Any

from django.http import HttpResponse, StreamingHttpResponse
from ninja import Router
from pydantic import BaseModel, Field

from accounts.http import Request
from audit.downloads import JSON_LINES, plan_export
from audit.reports.plan_report import plan_download
from audit.reports.signed_file import HTML
from ledger.keys import signer
from plans.api.common import answers, get_plan

router = Router(tags=["Ledger"])

_LINES = {"description": "One signed event a line", "content": {JSON_LINES: {"schema": {"type": "string"}}}}
_REPORT = {"description": "A signed report", "content": {HTML: {"schema": {"type": "string"}}}}


class Key(BaseModel):
    public_key: str = Field(description="The Ed25519 key that signs now, in base64")
    id: str
    keys: dict[str, str] = Field(description="Every key that has signed, by id, oldest first")


@router.get("/plans/{plan_id}/export", response=answers(None), openapi_extra={"responses": {200: _LINES}})
def export_plan(request: Request, plan_id: str, tree: bool = False) -> StreamingHttpResponse:
    """The plan's events as JSON Lines, for `plangate verify` or a verifier of your own.

    With `tree`, those of every plan of its tree, one stream after another.
    """
    return plan_export(request, get_plan(request, plan_id), tree=tree)


@router.get("/plans/{plan_id}/report", response=answers(None), openapi_extra={"responses": {200: _REPORT}})
def report_on_plan(request: Request, plan_id: str) -> HttpResponse:
    """What was proposed, approved and run in the plan and those below it, as one signed file for an auditor."""
    return plan_download(get_plan(request, plan_id), request.user)


@router.get("/ledger/key", response=answers(Key))
def read_key(request: Request) -> dict[str, Any]:
    key = signer()
    keys = {id: each.text for id, each in key.keyring.keys.items()}
    return {"public_key": key.public.text, "id": key.public.id, "keys": keys}
