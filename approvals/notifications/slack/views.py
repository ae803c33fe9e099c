"""The page on which a person links their Slack account."""

from django.conf import settings
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.translation import gettext
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_POST

from accounts.http import Request
from accounts.models import User
from approvals.notifications.slack import links
from ledger.english import english

_CODE = "slack_code"


@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def page(request: Request) -> HttpResponse:
    if not settings.PLANGATE_SLACK:
        raise Http404
    if request.method == "POST":
        request.session[_CODE] = links.begin(request.user)
        return redirect("slack")
    code = request.session.get(_CODE, "")
    return render(request, "approvals/notifications/slack/page.html", {"code": code, "pending": links.pending(code)})


@require_POST
def confirm(request: Request) -> HttpResponse:
    try:
        link = links.confirm(request.user, request.session.pop(_CODE, ""), request.POST.get("member", ""))
        messages.success(request, gettext("The Slack account {link} is linked.").format(link=link))
    except ValidationError as refusal:
        messages.error(request, refusal.message)
    return redirect("account")


@require_POST
def unlink(request: Request, name: str = "") -> HttpResponse:
    if name:
        request.user.require(english("manage users"))
    else:
        request.session.pop(_CODE, None)
    links.unlink(request.user, get_object_or_404(User, name=name) if name else request.user)
    messages.success(request, gettext("No Slack account is linked now."))
    return redirect("person", name) if name else redirect("account")
