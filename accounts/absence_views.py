from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_POST

from accounts.absence import set_away
from accounts.http import Request
from accounts.until_form import UntilForm


@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
def away(request: Request) -> HttpResponse:
    form = UntilForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        try:
            set_away(request.user, form.until)
        except ValidationError as error:
            form.add_error("day", error)
        else:
            return redirect("away")
    return render(request, "accounts/away.html", {"form": form}, status=422 if form.errors else 200)


@require_POST
def back(request: Request) -> HttpResponse:
    set_away(request.user, None)
    messages.success(request, gettext("You are no longer marked as away."))
    return redirect("inbox")
