from uuid import UUID

from django.conf import settings
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext, ngettext
from django.views.decorators.http import require_http_methods, require_POST

from accounts.http import Request
from approvals.notifications import actions
from approvals.notifications.forms import SubscriptionForm
from approvals.notifications.health import health
from approvals.notifications.models import Subscription


@require_http_methods(["GET", "HEAD", "POST"])
def notifications(request: Request) -> HttpResponse:
    choice = Subscription.objects.filter(person=request.user).values("address", "topics").first()
    form = SubscriptionForm(request.POST if request.method == "POST" else None, initial=dict(choice or {}))
    if form.is_valid():
        try:
            actions.subscribe(request.user, **form.cleaned_data)
            messages.success(
                request, gettext("Saved. E-mail goes to {address}.").format(address=form.cleaned_data["address"])
            )
        except ValidationError as error:
            messages.error(request, error.message)
        return redirect("notifications")
    context = {
        "form": form,
        "is_subscribed": choice is not None,
        "email_enabled": settings.EMAIL_ENABLED,
        "health": health(request.user) if request.user.is_admin else None,
    }
    return render(request, "approvals/notifications/page.html", context)


@require_POST
def unsubscribe(request: Request) -> HttpResponse:
    actions.unsubscribe(request.user)
    messages.success(request, gettext("You will get no more e-mail, and your address has been erased."))
    return redirect("notifications")


@require_POST
def retry(request: Request, delivery_id: UUID | None = None) -> HttpResponse:
    if count := actions.retry(request.user, delivery_id):
        messages.success(
            request,
            ngettext(
                "{count:,} delivery is back with the workers.", "{count:,} deliveries are back with the workers.", count
            ).format(count=count),
        )
    else:
        messages.success(request, gettext("Nothing is waiting to be tried again."))
    return redirect("notifications")


@require_POST
def send_test(request: Request, receiver_key: str) -> HttpResponse:
    try:
        receiver = actions.send_test(request.user, receiver_key)
        messages.success(request, gettext("A test is on its way: {receiver}.").format(receiver=receiver.name))
    except ValidationError as error:
        messages.error(request, error.message)
    return redirect("notifications")
