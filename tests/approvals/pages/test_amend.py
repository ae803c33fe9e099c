from plans.models import AmendmentDraft
from tests.support.amendments import TOKEN, after, amend, nearly_right
from tests.support.api import pay, step
from tests.support.pages import Fields, page_of, words


def press(client, plan, version=1, **fields):
    return client.post(f"/plans/{plan.id}/amend/draft/", {"version": version, **fields}, follow=True)


def save(client, plan, page, **fields):
    form = {"shown": Fields(page).values["shown"], "comment": "It cost less", **fields}
    return client.post(f"/plans/{plan.id}/amend/", form)


def unasked(response):
    return words(response).partition("Runs with nobody asked")[2].partition("Risky steps")[0]


def test_a_review_opens_with_the_effects_that_run_unasked(api):
    judged = step("judged", "write", args={"to": "the board"}, checkpoint="looks_right")
    steps = [step("read", args={"n": 313.5}), step("credit", "write", args={"amount": 98.17}), judged, pay("pay", 700)]
    plan, client = api.submit(steps, "careful"), api.signed_in("reviewer")
    for address in (f"/plans/{plan.id}/", page_of(plan.gate(kind="review"))):
        listed = unasked(client.get(address))
        assert [each in listed for each in ("98.17", "the board", "313.5", "700.00")] == [True, True, False, False]
    assert ">Pay 700.00 USD</text>" in client.get(f"/plans/{plan.id}/").text


def test_changes_gather_are_undone_and_are_approved_in_one_press(api):
    plan, client = nearly_right(api), api.signed_in("reviewer")
    assert "these go too, because they need its result: log." in words(
        client.get(f"/plans/{plan.id}/amend/?step=erase")
    )
    before = plan.events()
    press(client, plan, drop="erase")
    press(client, plan, drop="pay")
    press(client, plan, step="credit", values=1, **{"arg-amount": "89.26"})
    assert "Done" in unasked(press(client, plan, keep="pay"))
    page = press(client, plan, stop="tell")
    assert [each in unasked(page) for each in ("89.26", "98.17", "history", "Done")] == [True, False, False, False]
    assert plan.events() == before
    assert "no changes yet" in words(api.signed_in("admin").get(f"/plans/{plan.id}/amend/"))
    assert save(client, plan, page, approve=1).status_code == 302
    assert (plan.state, list(plan.states())) == ("running", ["read", "credit", "tell", "pay"])
    assert not AmendmentDraft.objects.exists()


def test_only_what_was_shown_is_applied(api):
    plan, client = nearly_right(api), api.signed_in("reviewer")
    page = press(client, plan, drop="erase")
    second_tab = press(client, plan, drop="pay")
    refused = save(client, plan, page, approve=1)
    assert (refused.status_code, Fields(refused).values["comment"]) == (409, "It cost less")
    amend(plan, who="admin", drop=["pay"])
    refused = save(client, plan, second_tab, approve=1)
    assert refused.status_code == 409
    assert "You made this draft on v1" in words(refused)
    assert "There is no step 'pay'" in words(refused)
    assert save(client, plan, press(client, plan, 2, keep="pay"), approve=1).status_code == 302
    assert plan.get()["version"] == 3


def test_a_draft_with_a_problem_says_so_and_cannot_be_saved(api):
    plan, client = nearly_right(api), api.signed_in("reviewer")
    assert "not a plain number" in words(press(client, plan, step="pay", values=1, **{"arg-amount": "ten"}))
    page = press(client, plan, step="pay", values=1, **{"arg-amount": '"ten"'})
    assert "does not fit the schema" in words(page)
    assert "shown" not in Fields(page).values
    assert "no changes yet" in words(press(client, plan, reset="pay amount"))


def test_a_draft_holds_no_secret(api):
    plan, client = api.submit([step("tell", "write", args={"text": "Done"})], "careful"), api.signed_in("reviewer")
    page = press(client, plan, step="tell", values=1, **{"arg-text": TOKEN})
    assert TOKEN not in page.text + str(AmendmentDraft.objects.get().changes)
    save(client, plan, page, approve=1)
    assert plan.run("tell")["args"] == {"text": TOKEN}


def test_a_drop_that_is_writing_offers_no_approval(api):
    plan = api.submit([step("check", checkpoint="looks_right"), pay("pay", after=[after("check")])], "careful")
    page = press(client := api.signed_in("reviewer"), plan, drop="check")
    assert "Amend and approve" not in page.text
    save(client, plan, page, approve=1)
    assert (plan.state, plan.get()["latest_version"]) == ("in_review", 2)


def test_the_record_names_the_amender(api):
    plan, client = nearly_right(api), api.signed_in("viewer")
    first = plan.gate(kind="review")
    plan.decide(amend(plan, drop=["erase"]))
    assert "reviewer amended the plan, as v2. Dropped erase." in words(client.get(f"/plans/{plan.id}/history/"))
    assert "v2 removes 2 steps" in words(client.get(f"/plans/{plan.id}/diff/"))
    assert "reviewer amended the plan: The kettle cost less" in words(client.get(page_of(first)))


def test_a_diff_says_what_it_undoes(api):
    plan = nearly_right(api, "agent")
    plan.decide(amend(plan, drop=["erase"]))
    plan.replan({"op": "insert", "step": step("tidy", "write", args={"what": "history"})})
    for address in (f"/plans/{plan.id}/diff/", f"/plans/{plan.id}/?version=3", page_of(plan.gate(kind="review"))):
        said = words(api.signed_in("admin").get(address))
        assert "tidy brings back the call of erase, which was dropped. The kettle cost less" in said


def test_a_person_revises_their_own_plan_after_it_is_sent_back(api):
    api.apply_policy(review="always")
    plan, client = api.submit([step("a", args={"code": "1e3"})], "reviewer"), api.signed_in("reviewer")
    plan.decide(plan.gate(kind="review"), "reject", "admin")
    address = f"/plans/{plan.id}/document/"
    assert address in client.get(f"/plans/{plan.id}/").text
    form = Fields(client.get(address)).values | {"resolves": plan.triggers()[0]["id"], "why": "It lacked a step"}
    broken = client.post(address, form | {"document": form["document"] + "- {id: b, depends_on: [c]}"})
    assert (broken.status_code, "There is no step 'c'" in words(broken)) == (422, True)
    form["document"] += "- {id: b, tool: write}"
    unseen = client.post(address, form | {"propose": 1})
    assert "Changes from v1 Added b" in words(unseen)
    assert "Changed" not in words(unseen)
    assert plan.get()["latest_version"] == 1
    assert client.post(address, form | {"propose": 1, "shown": Fields(unseen).values["shown"]}).status_code == 302
    plan.decide(plan.gate(kind="review"), status=403)
    plan.decide(plan.gate(kind="review"), who="admin")


def test_values_that_are_sent_for_no_step_are_refused(api):
    address = f"/plans/{nearly_right(api).id}/amend/draft/?step=credit"
    assert api.signed_in("reviewer").post(address, {"version": 1, "values": 1}).status_code == 409
