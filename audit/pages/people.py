"""Audit of people: who put whom into which group, and who issued which token or link?"""

from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from accounts.http import Request
from accounts.models import User
from accounts.user_changes import changes

PAGE = 50


@require_safe
def people(request: Request) -> HttpResponse:
    name = request.GET.get("person", "").strip()
    context = {
        "nav_section": "audit",
        "name": name,
        "names": User.objects.order_by("name").values_list("name", flat=True),
        "page": Paginator(changes(name), PAGE).get_page(request.GET.get("page")),
    }
    return render(request, "audit/people.html", context)
