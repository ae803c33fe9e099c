"""What reviewers see of a typed argument, and what the function then gets."""

import enum
import socket
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any
from uuid import UUID

import pytest
from pydantic import AfterValidator, BaseModel, Field, SecretStr

from plangate_client import NotJson, Run, guard
from plangate_client._guard.arguments import Argument
from tests.client.parts import aside, edit_and_approve, open_gate

pytestmark = [pytest.mark.slow, pytest.mark.once]

Speed = enum.StrEnum("Speed", "slow fast")
NOON = datetime(2031, 5, 6, 12, tzinfo=UTC)


class Line(BaseModel):
    unit_price: Decimal = Field(alias="unitPrice")
    count: int = 1


class Hiding(BaseModel):
    force: bool = Field(False, exclude=True)


@dataclass
class Stay:
    first: date
    rooms: tuple[int, ...]


@pytest.mark.parametrize("is_annotated", [True, False])
@pytest.mark.parametrize(
    ("annotation", "value", "shown", "edit", "edited"),
    [
        (Decimal, Decimal("1.10"), "1.10", 0.1, Decimal("0.1")),
        (datetime, NOON, "2031-05-06T12:00:00Z", "2031-05-06T13:00:00+00:00", NOON.replace(hour=13)),
        (Speed, Speed.slow, "slow", "fast", Speed.fast),
        (UUID, UUID(int=1), str(UUID(int=1)), str(UUID(int=2)), UUID(int=2)),
        (Path, Path("/a"), "/a", "/b", Path("/b")),
        (tuple[int, date], (1, NOON.date()), [1, "2031-05-06"], [2, "2031-05-07"], (2, date(2031, 5, 7))),
        (set[str], {"b", "a"}, ["a", "b"], ["c", "a"], {"a", "c"}),
        (
            list[Line],
            [Line(unitPrice=2)],
            [{"unit_price": "2", "count": 1}],
            [{"unit_price": "3", "count": 4}],
            [Line(unitPrice=3, count=4)],
        ),
        (
            Stay,
            Stay(NOON.date(), (1,)),
            {"first": "2031-05-06", "rooms": [1]},
            {"first": "2031-05-06", "rooms": [2, 3]},
            Stay(NOON.date(), (2, 3)),
        ),
    ],
)
def test_a_value_comes_back_in_its_own_type(is_annotated, annotation, value, shown, edit, edited):
    argument = Argument("it", value, annotation if is_annotated else Any)
    got = argument.cleared_as(edit)
    assert (argument.shown, argument.cleared_as(shown), got, type(got)) == (shown, value, edited, type(edited))


@pytest.mark.parametrize(
    ("annotation", "value", "edit"),
    [
        (int, 1, "2"),
        (int, 1, True),
        (date | None, None, "soon"),
        (Line, Line(unitPrice=2), {"unit_price": "2"}),
        (Line, Line(unitPrice=2), {"unit_price": "2", "count": 1, "gift": True}),
        (set[int], {1}, [2, 2]),
        (Annotated[Decimal, AfterValidator(lambda amount: max(amount, Decimal(5)))], Decimal(9), "1"),
    ],
)
def test_an_edit_that_parsing_would_change_is_refused(annotation, value, edit):
    with pytest.raises(ValueError, match="'it' cannot be"):
        Argument("it", value, annotation).cleared_as(edit)


@pytest.mark.parametrize("value", [SecretStr("key"), Hiding(force=True), Decimal("NaN")])
def test_a_value_that_its_preview_would_hide_is_refused(value):
    with pytest.raises(NotJson, match="'it' cannot be shown"):
        Argument("it", value, type(value))


def test_a_change_while_the_call_waits_does_not_reach_the_function():
    argument = Argument("it", line := Line(unitPrice=2))
    line.count = 900
    assert argument.cleared_as(argument.shown).model_dump(exclude_unset=True) == {"unit_price": 2}


@pytest.mark.parametrize("annotation", [socket.socket, "socket.socket", Callable[[], int], bytes, list[SecretStr]])
def test_a_parameter_that_cannot_be_shown_draws_a_warning(annotation, recwarn):
    def send(line: Line, unknown: "Elsewhere", via: annotation): ...  # noqa: F821

    guard(exclude=["via"])(send)
    assert [each for each in recwarn if each.category is not ResourceWarning] == []  # which other tests can leave
    with pytest.warns(UserWarning, match="'via' of send"):
        guard(send)


def test_an_edit_keeps_types_and_the_order_of_keys_and_the_result_is_stored(server, client):
    server.apply_policy(tools={"book": {"risk": "high"}})

    @guard
    def book(when: datetime, **prices: dict[str, Decimal]):
        return when, list(prices["rooms"].items())

    with Run("Typed", client=client) as run:
        call = aside(book, NOON, rooms={"twin": Decimal(9), "attic": Decimal(5)})
        edit_and_approve(server, open_gate(server, run.plan_id), rooms={"attic": "4", "twin": "9"})
        assert call.result(30) == (NOON, [("twin", Decimal(9)), ("attic", Decimal(4))])
    assert client.plan(run.plan_id).steps[0].output == ["2031-05-06T12:00:00Z", [["twin", "9"], ["attic", "4"]]]
