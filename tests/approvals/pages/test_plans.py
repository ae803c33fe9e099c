import re

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.test.utils import CaptureQueriesContext

from approvals.pages.plan import listing
from approvals.pages.plan.new import EXAMPLE
from plans.models import Plan
from tests.support.api import pay, step
from tests.support.pages import Fields, words

BROKEN = "\r\ngoal: Mend it\r\nsteps:\r\n  - id: a\r\n    depend_on: [b]\r\n"


def listed(api, query=""):
    return re.findall(r'class="goal" href="/plans/([^/]+)/', api.signed_in("viewer").get(f"/plans/{query}").text)


def test_with_no_plan_there_is_a_command_to_copy(api):
    assert "/api/v1/plans" in words(api.signed_in("viewer").get("/plans/"))


def test_search_filters_and_pages(api, monkeypatch):
    refund = api.submit([step("a")], goal="Refund the order").id
    export = api.submit([step("a"), step("b")], "careful", goal="Export the orders").id
    assert listed(api) == listed(api, "?q=ORDER") == [export, refund]
    assert listed(api, "?q=order+refund") == listed(api, "?state=running") == [refund]
    assert listed(api, "?agent=careful") == [export]
    assert listed(api, "?state=nonsense") == listed(api, "?q=%00") == []
    monkeypatch.setattr(listing, "PER_PAGE", 1)
    assert listed(api, "?q=order&page=2") == [refund]
    assert re.search(r'href="\?q=order&amp;[^"]*page=2"', api.signed_in("viewer").get("/plans/?q=order").text)


def test_a_row_shows_progress_in_a_fixed_number_of_queries(api):
    client, counts = api.signed_in("viewer"), []
    for more in (1, 6):
        for _ in range(more):
            api.submit([step("a"), pay("b")], budget={"max_cost": 9}).run("a", cost=4)
        with CaptureQueriesContext(connection) as queries:
            page = client.get("/plans/")
        counts.append(len(queries))
    assert words(page).count("1 open gate 1 of 2 done 4 of 9 v1") == 7
    assert counts[1] <= counts[0]


@pytest.mark.parametrize(("who", "status"), [("reviewer", 302), ("admin", 302), ("viewer", 403)])
def test_submitting_as_each_role(api, who, status):
    assert api.signed_in(who).post("/new/", {"document": EXAMPLE}).status_code == status
    assert Plan.objects.filter(owner__name=who).exists() == (status == 302)


def test_a_file_takes_the_place_of_the_text(api):
    upload = SimpleUploadedFile("plan.json", b'{"plan_id": "filed", "goal": "A goal", "steps": [{"id": "a"}]}')
    assert api.signed_in("reviewer").post("/new/", {"document": BROKEN, "file": upload}).url == "/plans/filed/"


def test_problems_are_shown_on_their_lines_and_the_text_is_kept(api):
    response = api.signed_in("reviewer").post("/new/", {"document": BROKEN})
    assert response.status_code == 422
    assert re.search(r'class="failed" data-line="5">    depend_on', response.text)
    assert Fields(response).values["document"].replace("\r", "") == BROKEN.replace("\r", "")


@pytest.mark.parametrize("content", [b"", b"\xff\xfe\x00", b"[" * 5000])
def test_a_file_that_is_no_plan_is_refused_with_a_cause(api, content):
    response = api.signed_in("reviewer").post("/new/", {"file": SimpleUploadedFile("plan.yaml", content)})
    assert (response.status_code, "1 problem." in words(response)) == (422, True)


def test_checking_submits_nothing_and_a_taken_id_is_refused(api):
    client = api.signed_in("reviewer")
    assert "The plan is valid" in words(client.post("/new/", {"document": EXAMPLE, "check": "1"}))
    assert not Plan.objects.exists()
    response = client.post("/new/", {"document": f"plan_id: {api.submit([step('a')]).id}\n{EXAMPLE}"})
    assert (response.status_code, "is taken" in words(response)) == (409, True)
