import pytest

from ledger.models import Event
from tests.support.api import pay, step

DOCUMENT = {"plan_id": "mine", "goal": "A goal", "steps": [step("a"), step("b")]}


def test_the_same_plan_again_is_no_conflict_and_another_is(api):
    api.call("agent", "POST", "/plans", DOCUMENT, 201)
    respelt = b"planId: mine\ngoal: A goal\nsteps: [{id: a, tool: read}, {id: b, tool: read}]"
    api.call("agent", "POST", "/plans", respelt, 200, {"Content-Type": "application/yaml"})
    api.call("agent", "POST", "/plans", {**DOCUMENT, "goal": "Another"}, 409)
    api.call("careful", "POST", "/plans", DOCUMENT, 409)
    api.call("agent", "POST", "/plans", {**DOCUMENT, "plan_id": "system"}, 409)


def test_a_refused_document_is_recorded_and_not_stored(api):
    looped = {**DOCUMENT, "steps": [step("a", after=["a"])]}
    assert api.call("agent", "POST", "/plans", looped, 422, {"Idempotency-Key": "k"})["code"] == "cycle"
    api.call("agent", "GET", "/plans/mine", status=404)
    assert Event.objects.get(type="document.refused").data["codes"] == ["cycle"]


def test_a_repeated_key_gets_the_first_answer(api):
    def twice(path, body, status):
        first, second = (api.call("agent", "POST", path, body, status, {"Idempotency-Key": path}) for _ in range(2))
        assert first == second
        return first

    plan_id = twice("/plans", {**DOCUMENT, "plan_id": None}, 201)["plan_id"]
    twice(f"/plans/{plan_id}/versions", {"base_version": 1, "why": "Why", "patch": {"op": "cancel", "id": "b"}}, 201)
    twice("/claims", {}, 200)
    assert len(api.call("agent", "GET", "/plans")["items"]) == 1
    reused = api.call("agent", "POST", "/plans", DOCUMENT, 422, {"Idempotency-Key": "/plans"})
    assert reused["code"] == "idempotency_key_reused"


@pytest.mark.parametrize("path", ["/gates", "/plans", "/tools", "/plans/{}/events"])
def test_pages_add_up_to_the_whole_list(api, path):
    plans = [api.submit([pay("p")]) for _ in range(3)]
    path = path.format(plans[0].id)
    items, after = [], 0
    while after is not None:
        page = api.call("viewer", "GET", f"{path}?limit=2&after={after}")
        items, after = items + page["items"], page["next"]
    assert len(items) > 2
    assert items == api.call("viewer", "GET", path)["items"]
    api.call("viewer", "GET", f"{path}?limit=1001", status=422)


def test_plans_are_found_by_how_their_ids_begin(api):
    for id in ("job_1", "JOB_2", "jobs3", "my-job_4"):
        api.submit([pay("p")], plan_id=id)
    assert [plan["plan_id"] for plan in api.call("agent", "GET", "/plans?prefix=job_")["items"]] == ["job_1", "JOB_2"]


@pytest.mark.parametrize("decision", [None, "", "false", "APPROVE ", True, 1, ["approve"], "keep"])
def test_an_unclear_decision_approves_nothing(api, decision):
    plan = api.submit([pay("p")])
    plan.decide(plan.gate("p"), decision, status=422)
    assert plan.decide(plan.gate("p"), digest="0" * 64, status=409)["code"] == "stale_preview"
    assert plan.claim() is None


@pytest.mark.parametrize(
    "body", [b"", b"[]", b"null", b"{", b'{"status": "ok"}', b'{"status": "succeeded", "output": NaN}', b"\xff"]
)
def test_a_bad_result_is_refused_and_the_attempt_goes_on(api, body):
    plan = api.submit([step("a")])
    answer = api.call("agent", "POST", f"/attempts/{plan.claim()['attempt_id']}/result", body, 422)
    assert (bool(answer["message"]), plan.states()) == (True, {"a": "running"})


def test_any_text_survives_in_any_place(api):
    text = "nul\0 \u202e'\"<b>%s"
    api.apply_policy(unlisted_tools="approve")
    holding = [{"kind": "resource", "resource": text}]
    plan = api.submit([step("a", text, holding, args={text: text}, output=text)], goal=text)
    plan.decide(plan.gate("a"), comment=text)
    assert plan.claim(tools=[text])["args"] == {text: text}
    api.call("agent", "GET", "/plans/a%00b", status=404)


def test_the_openapi_description_is_whole_and_needs_a_user(api):
    api.call(None, "GET", "/openapi.json", status=401)
    description = api.call("agent", "GET", "/openapi.json")
    named = {part.split("'")[0] for part in str(description).split("#/components/schemas/")[1:]}
    assert {"Document", "Proposal"} <= named <= description["components"]["schemas"].keys()
    assert api.signed_in("viewer").get("/api/v1/docs").status_code == 200


def test_a_refusal_before_any_route_is_json_too(api):
    wrong_method = api.send("agent", "DELETE", "/plans")
    assert (wrong_method.status_code, wrong_method.json()["code"]) == (405, "method_not_allowed")
    assert set(wrong_method["Allow"].split(", ")) == {"GET", "POST"}
    assert api.call("agent", "GET", "/plans", None, 400, {"Host": "elsewhere.test"})["code"] == "bad_request"
    assert api.call("agent", "GET", f"/plans?{'a=1&' * 1001}", status=422)["code"] == "invalid_request"
