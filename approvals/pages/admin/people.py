"""People and tokens. A new secret is shown in the answer that made it, and never put in a session or an address."""

from typing import Any

from django.conf import settings
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.db.models import Count, Q
from django.db.models.functions import Lower
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.translation import gettext
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from accounts import memberships
from accounts.http import Request
from accounts.links import issue_link
from accounts.models import User
from accounts.sso.people import set_subject
from accounts.tokens import issue_token, revoke_token
from accounts.user_changes import changes
from accounts.users import access_digest, add_user, change_user
from approvals.pages.admin.agent import work_of
from approvals.pages.admin.forms import AccessForm, MembershipForm, NewUserForm, SubjectForm
from ledger.english import english
from ledger.fields import prose

MOST_CHANGES = 20


@never_cache
def people(request: Request) -> HttpResponse:
    request.user.require(english("manage users"))
    form = NewUserForm(request.POST or None)
    if form.is_valid():
        try:
            added = add_user(request.user, **form.cleaned_data)
        except ValidationError as error:
            form.add_error(None, error)
        else:
            if added.is_agent:
                return _page(request, added, token=issue_token(request.user, added))
            return _page(request, added, link=issue_link(request.user, added))
    users = User.objects.annotate(live_tokens=Count("tokens", filter=Q(tokens__revoked_at=None)))
    context = {"form": form, "users": users.order_by("-is_active", Lower("name"))}
    return render(request, "approvals/admin/people.html", context, status=422 if form.errors else 200)


@never_cache
def person(request: Request, name: str) -> HttpResponse:
    subject = _subject(request, name)
    if request.method != "POST":
        return _page(request, subject)
    form = AccessForm(request.POST)
    if form.is_valid():
        try:
            changed = change_user(request.user, subject, **form.cleaned_data, shown=request.POST.get("shown", ""))
        except ValidationError as error:
            if getattr(error, "code", None) == "stale":
                return _page(request, _subject(request, name), status=409, errors=error.messages)
            form.add_error(None, error)
        else:
            return _done(request, changed, gettext("The role and groups of {name} are saved.").format(name=name))
    return _page(request, subject, status=422, form=form, shown=request.POST.get("shown", ""))


@require_POST
def add_membership(request: Request, name: str) -> HttpResponse:
    subject, form = _subject(request, name), MembershipForm(request.POST)
    if not form.is_valid():
        return _page(request, subject, status=422, membership_form=form)
    group = form.cleaned_data["group"]
    try:
        changed = memberships.add_until(request.user, subject, group, form.until)
    except ValidationError as error:
        return _page(request, subject, status=422, membership_form=form, errors=error.messages)
    words = gettext("%(name)s is in %(group)s until the day that you chose.")
    return _done(request, changed, words % {"name": name, "group": group})


@require_POST
def end_membership(request: Request, name: str) -> HttpResponse:
    subject, group = _subject(request, name), request.POST.get("group", "")
    try:
        changed = memberships.end_early(request.user, subject, group)
    except ValidationError as error:
        return _page(request, subject, status=422, errors=error.messages)
    return _done(request, changed, gettext("%(name)s is no longer in %(group)s.") % {"name": name, "group": group})


@require_POST
def set_active(request: Request, name: str) -> HttpResponse:
    subject, is_active = _subject(request, name), request.POST.get("active") == "yes"
    try:
        changed = change_user(request.user, subject, is_active=is_active)
    except ValidationError as error:
        return _page(request, subject, status=422, errors=error.messages)
    return _done(
        request,
        changed,
        (gettext("{name} is active again.") if is_active else gettext("{name} is deactivated.")).format(name=name),
    )


@never_cache
@require_POST
def new_link(request: Request, name: str) -> HttpResponse:
    subject = _subject(request, name)
    try:
        return _page(request, subject, link=issue_link(request.user, subject))
    except ValidationError as error:
        return _page(request, subject, status=422, errors=error.messages)


@never_cache
@require_POST
def new_token(request: Request, name: str) -> HttpResponse:
    subject = _subject(request, name)
    try:
        return _page(request, subject, token=issue_token(request.user, subject, request.POST.get("label", "").strip()))
    except ValidationError as error:
        return _page(request, subject, status=422, errors=error.messages)


@require_POST
def link_to_provider(request: Request, name: str) -> HttpResponse:
    subject, form = _subject(request, name), SubjectForm(request.POST)
    if not form.is_valid():
        return _page(request, subject, status=422, errors=form.errors["subject"])
    try:
        changed = set_subject(request.user, subject, form.cleaned_data["subject"])
    except ValidationError as error:
        return _page(request, subject, status=422, errors=error.messages)
    return _done(
        request,
        changed,
        (gettext("{name} uses single sign-on.") if changed.uses_sso else gettext("{name} is a local account.")).format(
            name=name
        ),
    )


@require_POST
def end_token(request: Request, name: str, token_id: int) -> HttpResponse:
    subject = _subject(request, name)
    token = get_object_or_404(subject.tokens, pk=token_id)
    revoke_token(request.user, token)
    return _done(request, subject, gettext("The token {token} is revoked.").format(token=token))


def _subject(request: Request, name: str) -> User:
    request.user.require(english("manage users"))
    return get_object_or_404(User, name=prose(name))


def _page(request: Request, subject: User, status: int = 200, **more: Any) -> HttpResponse:
    form = AccessForm(initial={"role": subject.role, "groups": subject.groups})
    history = changes(subject.name)
    context = {
        "subject": subject,
        "work": work_of(subject, request.user),
        "changes": history[:MOST_CHANGES],
        "change_count": len(history),
        "form": form,
        "membership_form": MembershipForm(),
        "shown": access_digest(subject),
        "passkeys": subject.passkeys.filter(removed_at=None).order_by("pk"),
        "tokens": subject.tokens.order_by("-pk"),
        "offers_sso": bool(settings.PLANGATE_OIDC),
    }
    response = render(request, "approvals/admin/person.html", context | more, status=status)
    if "token" in more or "link" in more:
        response["Content-Location"] = reverse("person", args=[subject.name])  # where a reload goes, and makes no other
    return response


def _done(request: Request, subject: User, words: str) -> HttpResponse:
    messages.success(request, words)
    gave_up_admin = subject.pk == request.user.pk and not subject.is_admin
    return redirect("inbox") if gave_up_admin else redirect("person", subject.name)
