"""Who gets which language, and what stays English."""

import json
from io import BytesIO
from xml.etree import ElementTree

import pytest
import requests
from django.apps import apps
from django.test import Client
from django.utils import translation

from accounts.models import User
from approvals.pages import live
from plans import wording
from plans.core.base.problems import InvalidDocument
from plans.core.plan.document import Document
from plans.core.plan.graph import Graph
from plans.drawing.draw import draw
from tests.approvals.notifications.slack.support import policy
from tests.approvals.notifications.support import chat, hook
from tests.support.allowances import tools
from tests.support.api import pay, step
from tests.support.pages import QUORUM, page_of, payment, post, words
from tests.support.slack import CHANNEL
from tests.translation.support import BROWSER, CHINESE, Prose, in_chinese


def choose(api, name, language="zh-hans"):
    return api.signed_in(name).post("/accounts/language/", {"language": language}, follow=True)


def test_the_account_overrides_the_browser(api):
    browser = in_chinese(api, "reviewer")
    page = browser.get("/")
    assert '<html lang="zh-Hans">' in page.text
    assert (page["Content-Language"], "Accept-Language" in page["Vary"]) == ("zh-hans", True)
    assert "Your language is saved." in choose(api, "reviewer", "en").text
    assert '<html lang="en">' in browser.get("/").text
    assert "语言设置已保存。" in choose(api, "reviewer").text
    assert "Plangate 不支持该语言。" in choose(api, "reviewer", "tlh").text
    assert User.objects.get(name="reviewer").language == "zh-hans"
    choose(api, "reviewer", "")
    assert "Inbox" in api.signed_in("reviewer").get("/").text


@pytest.mark.parametrize(
    ("header", "heading"), [("zh-CN", "登录"), ("zh", "登录"), ("fr", "Sign in"), ("%s", "Sign in")]
)
def test_signing_in_follows_the_browser(api, header, heading):
    assert f"<h1>{heading}</h1>" in Client().get("/accounts/login/", headers={"Accept-Language": header}).text


def test_a_live_update_is_in_its_readers_language(api, monkeypatch):
    monkeypatch.setattr(live, "WAIT_SECONDS", 0)
    payment(api)
    assert "1 项待你决定" in in_chinese(api, "reviewer").get("/inbox/live/").text
    assert "1 decision waits for you" in api.signed_in("reviewer").get("/inbox/live/").text


def test_users_text_is_neither_translated_nor_markup(api):
    said = "Approve <i>%(name)s</i> {actor} 100%"
    plan = api.submit([pay("pay", objective="Reject")], goal=said)
    gate, browser = plan.gate("pay"), in_chinese(api, "reviewer")
    post(browser, gate, "reject", comment=said)
    for path in (page_of(gate), f"/plans/{plan.id}/?step=pay", f"/plans/{plan.id}/history/", "/audit/"):
        page = browser.get(path)
        assert said in words(page)
        assert "<i>%" not in page.text
    assert f"已被 reviewer 驳回：{said}" in words(browser.get(f"/plans/{plan.id}/?step=pay"))


def test_an_agents_failure_keeps_its_words(api):
    plan = api.submit([step("a", on_failure="continue"), step("b")])
    plan.fail(plan.claim("a"), message="Reason: no stock")
    for tail in ("?step=a", "?tab=steps", "history/"):
        assert "Reason: no stock" in in_chinese(api, "viewer").get(f"/plans/{plan.id}/{tail}").text


def test_a_refusal_is_chinese_on_the_page_and_english_in_the_api(api):
    api.apply_policy(rules=QUORUM)
    choose(api, "reviewer")
    _, gate = payment(api, 500)
    assert "只有 finance 中的人可以决定。" in post(api.signed_in("reviewer"), gate).text
    body = {"decision": "approve", "digest": gate["digest"]}
    refused = api.send("reviewer", "POST", f"/gates/{gate['id']}/decisions", body, BROWSER)
    assert "Only people in finance may decide this." in refused.text
    for path, sent in (("/users", {"name": "a b", "role": "king"}), ("/users", {"name": "a b", "role": "viewer"})):
        answer = api.send("admin", "POST", path, sent, BROWSER)
        assert answer.status_code == 422
        assert not CHINESE.search(json.dumps(answer.json(), ensure_ascii=False))


def test_nothing_that_a_chinese_reader_causes_is_stored_or_downloaded_in_chinese(api, outside, later):
    api.apply_policy(tools=tools(), notify=[hook(outside)], edited_by="one_admin")
    browser = in_chinese(api, "admin")
    plan = api.submit([pay("a"), pay("b", 6), pay("c", 7, ["d"]), step("d"), pay("e", 8), pay("f", 9)], "careful")
    sent = [post(browser, plan.gate(kind="review")), post(browser, plan.gate("a"), "reject", comment="No")]
    edited, revoked = plan.gate("b"), plan.gate("e")
    sent += [
        browser.post(page_of(edited, "edit/"), {"digest": edited["digest"], "arg-amount": 3, "arg-currency": "USD"}),
        post(browser, revoked),
        browser.post(page_of(revoked, "revoke/"), {"comment": "No"}),
        browser.post(f"/plans/{plan.id}/comments/", {"version": 1, "text": "Mind"}),
        browser.post(f"/plans/{plan.id}/constraints/", {"text": "Mind"}),
        browser.post(f"/plans/{plan.id}/triggers/", {"reason": "new_information", "evidence": "Mind"}),
        browser.post("/halts/", {"agent": "careful"}),
        browser.post(f"/plans/{plan.id}/pause/"),
        browser.post(f"/plans/{plan.id}/cancel/"),
    ]
    assert [each.status_code for each in sent] == [302] * len(sent)
    browser.post("/people/", {"name": "ann", "role": "viewer"})
    later()
    assert CHINESE.search(browser.get("/audit/").text)  # which also brings Audit's tables up to date
    stored = [list(model.objects.values()) for model in apps.get_models() if model._meta.app_label != "sessions"]
    downloads = ("/audit.csv", "/insights/report.csv", f"/plans/{plan.id}/history/export/")
    sent_out = [*(b"".join(browser.get(path)).decode() for path in downloads), *(each.args for each in outside.calls)]
    assert outside.calls
    assert CHINESE.findall(f"{stored}{sent_out}".replace("\ufeff", "")) == []


def test_each_receiver_gets_its_own_language(api, outside, later, subscribe, mailbox):
    api.apply_policy(notify=[chat(outside, "/zh", language="zh-CN"), chat(outside, "/en")])
    subscribe("finance-1", "finance-2")
    choose(api, "finance-1")
    plan = api.submit([pay("pay"), step("note", "write")], "careful")
    post(in_chinese(api, "reviewer"), plan.gate(kind="review"))
    later()
    number = plan.gate("pay")["id"]
    chinese, english = f"Plangate: 审批单 {number} 等待决定", f"Plangate: gate {number} waits for a decision"
    assert [outside.calls_to(path)[-1].args["title"] for path in ("/zh", "/en")] == [chinese, english]
    mails = {mail.recipients[0]: mail for mail in mailbox.mails}
    # Python's parser keeps the space of a header that was folded before its first word.
    assert [mails[f"finance-{n}@example.com"]["Subject"].strip() for n in (1, 2)] == [chinese, english]
    assert "打开链接不会做出任何决定" in mails["finance-1@example.com"].get_content()
    assert not CHINESE.search(mails["finance-2@example.com"].get_content())


def test_slack_posts_in_the_channels_language_and_answers_in_the_persons(api, slack, link, press, later):
    link("finance-1", "U1")
    link("finance-2", "U2")
    choose(api, "finance-2", "en")
    api.apply_policy(**policy(notify=[{"slack": CHANNEL, "language": "zh-hans"}], require={"quorum": 2}))
    _, gate = payment(api)
    later()
    message = slack.about(gate)
    assert press(message, "批准", "U1") == f"你已批准审批单 {gate['id']}，仍需等待其他人。"
    assert press(message, "批准", "U2") == f"You approved gate {gate['id']}."
    later()
    assert slack.about(gate).text.startswith("已批准（finance-1 和 finance-2）")


def test_a_channels_language_is_checked(api, outside):
    with pytest.raises(InvalidDocument, match=r"notify\[0\].language: 'fr' is not a language that Plangate has"):
        api.apply_policy(notify=[chat(outside, language="fr")])
    with pytest.raises(InvalidDocument, match="takes no `language`"):
        api.apply_policy(notify=[hook(outside, language="zh-hans")])


TEAMS = "https://prod-1.westus.logic.azure.com:443/workflows/abc/triggers/manual/paths/invoke"


@pytest.mark.parametrize(
    ("address", "posted_to"),
    [
        ("feishu://abc-123", "https://open.feishu.cn/open-apis/bot/v2/hook/abc-123"),
        ("lark://abc-123", "https://open.larksuite.com/open-apis/bot/v2/hook/abc-123"),
        ("dingtalk://SEC456@abc123", "https://oapi.dingtalk.com/robot/send?access_token=abc123&timestamp="),
        (f"{TEAMS}?api-version=2016-06-01&sig=xyz", TEAMS),
    ],
)
def test_the_chats_that_the_guide_names(api, later, monkeypatch, address, posted_to):
    """Their hosts are fixed, so each request is answered here, before it could leave."""
    sent = []

    def answer(session, request, **_):
        sent.append(request)
        response = requests.Response()
        response.status_code, response.raw = 200, BytesIO(b'{"code": 0, "errcode": 0}')
        return response

    monkeypatch.setattr(requests.Session, "send", answer)
    api.apply_policy(notify=[{"apprise": address, "language": "zh-hans"}])
    _, gate = payment(api)
    later()
    [request] = sent
    said = json.dumps(json.loads(request.body), ensure_ascii=False)
    assert request.url.startswith(posted_to)
    assert "等待决定" in said
    assert gate["url"] in said


def test_a_node_makes_room_for_chinese_words():
    objective = "核对 order 的收货地址并通知仓库重新发货"
    graph = Graph(Document.parse({"goal": "A goal", "steps": [{"id": "a", "objective": objective}]}))
    lines = [
        each.text for each in ElementTree.fromstring(draw(graph, {}, str)).iter("text") if each.get("class") == "does"
    ]
    assert "".join(lines) == objective
    assert [12 * len(CHINESE.findall(line)) + 6 * len(CHINESE.sub("", line)) <= 180 for line in lines] == [True, True]


@pytest.mark.parametrize("said", ["Call Ada", "Hand over to Ada: the keys", "Do the step up", "Did this happen? Ada"])
def test_a_users_summary_is_not_translated_though_it_reads_like_plangates(api, said):
    api.apply_policy(tools={"phone": {"risk": "high", "summary": "{text}"}})
    plan = api.submit([step("a", "phone", args={"text": said}), step("b", "phone", args={"to": 1})])
    gate, browser = plan.gate("a"), in_chinese(api, "admin")
    pages = [browser.get("/")]
    for id in "ab":
        plan.decide(plan.gate(id))
        plan.run(id)
    tails = ("history/?show=all", "report/", "?tab=effects", "panel/?step=a")
    pages += map(browser.get, [page_of(gate), "/audit/", "/people/agent/", *(f"/plans/{plan.id}/{t}" for t in tails)])
    texts = [b"".join(page).decode() for page in pages]
    with translation.override("zh-hans"):
        mistaken = wording.headline(said)
    assert CHINESE.search(mistaken)
    assert [(said in text, mistaken in text) for text in texts] == [(True, False)] * len(texts)
    assert all("调用 phone，参数为 to 1" in texts[index] for index in (0, 2, 3, 4, 5, 6))


def test_only_plangates_part_of_a_gates_words_is_translated(api):
    rule = {"id": "r", "tool": "write", "text": "It applies when a refund is late", "require": {}}
    api.apply_policy(tools={"write": {"risk": "write", "summary": "Call Ada"}}, rules=[rule])
    plan, browser = api.submit([step("a", "write", budget={"timeout": 5})]), in_chinese(api, "reviewer")
    assert rule["text"] in browser.get(page_of(plan.gate("a"))).text
    plan.decide(plan.gate("a"))
    plan.claim("a")
    api.wait(60)
    assert "这是否已发生？Call Ada" in browser.get(page_of(plan.gate("a", "in_doubt"))).text


def test_no_space_parts_two_chinese_words(api):
    plan, gate = payment(api)
    paths = ("/", page_of(gate), f"/plans/{plan.id}/?tab=steps", "/audit/people/")
    said = " ".join(text for path in paths for text in Prose(in_chinese(api, "admin").get(path).text).texts)
    assert all(each in said for each in ("高风险", "来自任何审批人", "由任一审批人处理", "运维人员添加了"))
