import json

import pytest

from plans.core.base.values import Sought, as_data, key_of, places_in
from plans.core.plan.messages import shortened

FOUND = [
    (285.0, "285.00"),
    (285, "It cost $285."),
    (285, "退款285元"),
    (285, "£285"),
    (1240.5, "1,240.50 in all"),
    ("285.00", 285),
    (-5, "a balance of -5"),
    ("W1042", "order #W1042, please"),
    ("W1042", "/orders/W1042"),
    ("W1042", "订单W1042漏水"),
    ("ada@example.com", "Write to <Ada@Example.com>."),
    ("ada@example.com", "mailto:ada@example.com"),
    ("ada@example.com", "my address is 'ada@example.com'"),
    ("ada@example.com", "Customer(email='ada@example.com')"),
    ("ada@example.com", "Write to **ada@example.com**"),
    ("ada@example.com", "| Ada | ada@example.com |"),
    ("ada@example.com", "邮箱是ada@example.com谢谢"),
    ("王伟@example.com", "邮箱 王伟@example.com。"),
    ("水壶", "我的水壶漏水了"),
    ('say "hi"', 'they\nsay "hi"'),
]
NOT_FOUND = [
    (285, "1285"),
    (285, "285.5"),
    (285, "W285"),
    (285, "1,285"),
    (285, "285,000"),
    (285, "-285"),
    (5, "0.5"),
    (15, "2024-05-15"),
    (1, True),
    (123, "00123"),
    ("eve@example.com", "steve@example.com"),
    ("eve@example.com", "st.eve@example.com"),
    ("eve@example.com", "o'eve@example.com"),
    ("eve@example.com", "eve@example.com.example.org"),
    *(("z@example.com", f"bob{between}z@example.com") for between in [*"!#$%&*/=?^`{|}~", "--", "=+", "='"]),
    ("伟@example.com", "王=伟@example.com"),
    ("example.com", "eve@example.com"),
    ("example.com", "李@example.com"),
    ("伟@example.com", "王伟@example.com"),
    ("eve@example.com", "eve@example.com.中国"),
    ("\u212aim@example.com", "kim@example.com"),
    ("W104", "W1042"),
    ("W1042", "w1042"),
    ("/etc", "/home/etc"),
    ("https://example.com/a", "https://example.com/a/b"),
]


@pytest.mark.parametrize(("value", "leaf"), FOUND)
def test_a_whole_value_is_found_however_its_result_is_wrapped(value, leaf):
    sought, text = Sought(key_of(value)), json.dumps({"a/b": [leaf]})
    blocks = [{"type": "text", "text": text}]
    for result in ({"a/b": [leaf]}, text, blocks, {"content": blocks, "isError": False}):
        assert sought.may_be_in(json.dumps(result, ensure_ascii=False))
        assert list(places_in(as_data(result), sought)) == ["/a~1b/0"]


@pytest.mark.parametrize(("value", "leaf"), NOT_FOUND)
def test_a_part_of_a_value_is_not_the_value(value, leaf):
    assert not Sought(key_of(value)).is_in(leaf)


def test_shortening_leaves_no_half_of_a_word():
    assert shortened("to ada@example.com " + "x " * 50 + "or steve@example.com", 32).split() == ["to", "[…]"]
