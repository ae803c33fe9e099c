"""What each bound admits. Paths are held against the ways programs read them."""

import ntpath
import posixpath
import random
import re
from urllib.parse import unquote, urljoin, urlsplit

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plans.core.base.problems import InvalidDocument
from plans.core.base.workspace import NOWHERE
from plans.core.evaluation import bounds
from plans.core.evaluation.bounds import Bound

HANDLE = "pgsecret_" + "0" * 32


@pytest.mark.parametrize(
    ("bound", "inside", "outside"),
    [
        ({"equals": 1}, [1, 1.0], [True, "1", [1], None]),
        ({"equals": False}, [False], [0, None, ""]),
        ({"equals": None}, [None], [0, False, "null"]),
        ({"one_of": ["a", {"b": [1]}]}, ["a", {"b": [1.0]}], ["A", {"b": [True]}, {"b": [1], "c": 2}, ["a"]]),
        ({"min": 0, "max": 50}, [0, 50, 4.99], [-0.01, 50.01, "5", True, None, [5]]),
        ({"max": 2**53}, [0, 2**53], [-(10**400), 2**53 + 1, 10**400]),
        ({"any": True}, [None, HANDLE, {}], []),
        (
            {"under": "/srv/app/"},
            ["/srv/app", "/srv/app/a b.py", "/srv//app/./x/../[...id].ts", "/srv/app/..a", "/srv/app/100%.txt"],
            [
                *("/srv/app2", "/srv/app/..", "srv/app/x", "/srv/app/%2e%2e/x", "/srv/app/%252e%252e/x", "/SRV/app"),
                *("/srv/app/..\\x", "/srv/app/x\0", "/srv/app/\uff0e\uff0e/x", "/srv/app/.. /x", "/srv/app/$(id)", 5),
            ],
        ),
        ({"under": "."}, ["a", "./a/b"], ["", "../a", "/a", "~/a", "~root", "$HOME/a", "C:a", "a://b", "%2fa", HANDLE]),
        ({"under": "C:\\work"}, ["c:/work/a", "C:\\work\\a"], ["C:\\work\\..\\a", "D:\\work\\a", "C:work"]),
        (
            {"under": "https://shop.example/api"},
            ["HTTPS://Shop.Example:443/api/a?b=../..#c", "https://shop.example/api"],
            [
                *("http://shop.example/api", "https://shop.example.other.example/api", "https://shop.example:1/api"),
                *("https://shop.example@other.example/api", "https://other.example\\@shop.example/api"),
                *(
                    "https://shop.example/api/..;/x",
                    "https://shop.example/api/.\t./x",
                    "https://shop.example/api//../x",
                ),
                *("https://shop.example/api/%c0%ae%c0%ae/x", "https://shop.example/api/..%2fx", "//shop.example/api"),
            ],
        ),
        (
            {"commands": ["git status", "pytest"]},
            ["git  'status' -s", "pytest t/*.py 2>&1 | pytest;\ngit status\n", 'pytest -k "a; \\$b" &&\n pytest'],
            [
                *("", ";", "git", "git statusx", "'git status'", "git stat*", "pytest &", "pytest &&", "pytest > a"),
                *("pytest $(a)", 'pytest "`a`"', "pytest $A", "A=1 pytest", "(a)", "pytest <(a)", "pytest 'a"),
                *("pytest\ra", "pytest #'\na #'", "pytest 2>&1a", "pytest ;; pytest", "pytest |& pytest", ["pytest"]),
            ],
        ),
    ],
)
def test_what_a_bound_admits(bound, inside, outside):
    parsed = Bound.parse(Bound.parse(bound).as_json())
    assert [value for value in [*inside, *outside] if parsed.admits(value)] == inside


@pytest.mark.parametrize(
    "bound",
    [
        *({}, {"min": 2, "max": 1}, {"max": True}, {"max": "5"}, {"max": 1, "equals": 1}, {"any": False}, 5),
        *({"one_of": []}, {"under": ""}, {"under": "../a"}, {"under": "https://a.example/?b"}, {"commands": [""]}),
        *({"commands": ["a; b"]}, {"commands": ["a *"]}, {"commands": ["time"]}, {"commands": []}),
    ],
)
def test_a_bound_that_is_unclear_is_refused(bound):
    with pytest.raises(InvalidDocument):
        Bound.parse(bound)


def test_an_argument_needs_a_bound_and_a_bound_its_argument():
    given = {"amount": Bound(max=5), "note": bounds.ANY}
    calls = [{"amount": 1}, {"amount": 1, "to": "x"}, {"note": ""}]
    assert [bounds.passed(given, args) for args in calls] == [None, "to", "amount"]


def joined(pieces, most):
    return st.lists(st.sampled_from(pieces), max_size=most).map("".join)


def mixtures(pieces, most, count):
    """Far more cases a second than a strategy gives."""
    chance = random.Random(0)
    return ["".join(chance.choices(pieces, k=chance.randint(0, most))) for _ in range(count)]


SEGMENTS = ["/", "/", "/", "a", "b", "..", ".", "/../", "\\", "%2e", "%2f", "%5c", "%252e", ";", " ", "?", "#", "@"]
PIECES = [*" \n\t;|&'\"\\$`(){}<>#!*=~,", " ", " ", "&&", "2>&1", "ok", "ok", " ok go", "go", "no", " no", "$(no)", "é"]
VALUES = st.none() | st.booleans() | st.integers() | joined(SEGMENTS, 4) | joined(PIECES, 4) | st.just(HANDLE)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.dictionaries(st.sampled_from("ab"), VALUES), min_size=1, max_size=3))
def test_the_narrowest_bounds_admit_their_calls(calls):
    fitted = {name: Bound.parse(bound.as_json()) for name, bound in bounds.narrowest(calls, ["a"]).items()}
    assert not any(bounds.passed(fitted, args) for args in calls)


def test_no_reading_of_an_admitted_path_leaves_its_root():
    def readings(path):
        for text in (path, unquote(path), unquote(unquote(path))):
            yield posixpath.normpath(text)
            yield posixpath.normpath(re.sub(r";[^/]*", "", text))
            yield ntpath.normpath(text).replace("\\", "/")

    for tail in mixtures(SEGMENTS, 8, 10_000):
        if NOWHERE.is_under(path := f"/a/b/{tail}", "/a/b"):
            assert all(f"{reading}/".startswith("/a/b/") for reading in readings(path))
        if NOWHERE.is_under(url := f"https://h.example/a/b/{tail}", "https://h.example/a/b"):
            found = [*readings(urlsplit(url).path), urlsplit(urljoin("https://h.example", path)).path]
            assert all(f"{reading}/".startswith("/a/b/") for reading in found)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["a", "b", "..", ".", ""]), max_size=6))
def test_a_plain_path_is_admitted_if_it_is_inside(names):
    path = "/".join(["/x/y/z/w/v/u/a", *names])
    assert NOWHERE.is_under(path, "/x/y/z/w/v/u/a") == f"{posixpath.normpath(path)}/".startswith("/x/y/z/w/v/u/a/")
