"""Plangate's own English, which is what is stored, is translated as it is read."""

from string import Formatter

import pytest
from django.utils import translation
from hypothesis import given, settings
from hypothesis import strategies as st

from plans import wording
from plans.wording.phrasebook import Template
from tests.translation.catalogs import catalog


@pytest.fixture(autouse=True, scope="module")
def _chinese():
    with translation.override("zh-hans"):
        yield


@pytest.mark.parametrize(
    ("english", "chinese"),
    [
        ("It waits for a, b and c.", "它正在等待 a、b 和 c。"),
        ("It waits for a, b, c, d and 3 more.", "它正在等待 a、b、c、d 和另外 3 个。"),
        ("It needs 2 approvals from legal or finance.", "它需要 legal 或 finance 的 2 次批准。"),
        ("It needs 1 approval from a and 2 approvals from b.", "它需要 a 的 1 次批准和 b 的 2 次批准。"),
        ("It needs 1 approval from a in chat or with a passkey.", "它需要 a 的 1 次批准（在聊天中或使用通行密钥）。"),
        (
            "It needs 1 approval from a or b and 2 approvals from c in chat.",
            "它需要 a 或 b 的 1 次批准和 c 的 2 次批准（在聊天中）。",
        ),
        ("It needs 1 approval from a reviewer.", "它需要任一审批人的 1 次批准。"),
        (
            "a@v1 failed its checkpoint: r does not hold: x is 1\nSuggested action: go",
            "a@v1 未通过检查点：r 不成立：x 为 1\n建议的做法：go",
        ),
        ("No result came within 1 h 30 min.", "1 小时 30 分钟内未收到结果。"),
        ("The role 'viewer' may not halt an agent.", "角色“查看者”无权叫停智能体。"),
        ("This gate is void. Version 2 does not keep this step.", "此审批单的状态为“已作废”。版本 2 不保留此步骤。"),
        ("The step failed: Its runner went silent.", "步骤失败：其执行方失去了响应。"),
        ("line 2, rules[0].id: This is required.", "line 2, rules[0].id: 此项为必填项。"),
        # What a user wrote is never translated, though Plangate has the same words.
        ("Rejected by ann: It waits for a worker.", "已被 ann 驳回：It waits for a worker."),
        ("Revoked by ann: 100% {wrong}\nThe plan is paused.", "已被 ann 撤销：100% {wrong}\nThe plan is paused."),
        ("It waits for failed and open.", "它正在等待 failed 和 open。"),
        ("Big refunds need two. It applies to every such call.", "Big refunds need two. 它适用于所有此类调用。"),
        ("It needs a new API key.", "It needs a new API key."),
    ],
)
def test_sentences(english, chinese):
    assert wording.translated(english) == chinese


def test_only_plangates_own_summaries_are_translated():
    assert wording.headline("Did this happen? Call pay with amount 5") == "这是否已发生？调用 pay，参数为 amount 5"
    assert wording.headline("Review the plan “Call Bob”") == "评审计划“Call Bob”"
    assert wording.headline("Did this happen? Refund from Ada") == "这是否已发生？Refund from Ada"
    assert wording.headline("Call the supplier") == "Call the supplier"


def test_every_marked_template_is_recognised_with_its_values():
    def is_recognised(entry):
        names = [name for _, name, _, _ in Formatter().parse(entry.msgid) if name]
        values = {name: "in chat" if name == "how" else f"v{index}" for index, name in enumerate(names)}
        template = Template(entry.msgid, entry.msgstr)
        english = Template(entry.msgid, entry.msgid).filled([values[name] for name in names])
        shown = wording.translated(english) if template.is_sentence else wording.phrase(english)
        return shown == template.filled([wording.phrase(values[name]) for name in names])

    assert [entry.msgid for entry in catalog("english") if not is_recognised(entry)] == []


@settings(max_examples=50, derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from(["It needs ", " and ", " of ", ". ", ": ", "\n", "X ", "Rejected by ", " from ", "{a}%"]))
)
def test_nothing_that_a_user_wrote_is_lost(parts):
    text = "".join(parts)
    shown = wording.translated(text)
    assert [shown.count(mark) for mark in ("X", "{a}%")] == [text.count(mark) for mark in ("X", "{a}%")]


def test_text_that_could_be_read_in_very_many_ways_is_read_only_so_deep():
    text = f"It needs {'a of b from ' * 150}c d."
    assert wording.translated(text).count("a of b from") > 140
    assert wording.translated("The step failed: " * 500 + "x").endswith("The step failed: x")
