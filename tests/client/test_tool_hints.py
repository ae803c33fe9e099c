"""What the guard and the proxy say of a tool fills the form in which an admin rates it."""

import asyncio
import re

import httpx
import pytest

from plangate_client import Run, guard
from tests.client.test_proxy import host
from tests.support.api import PASSWORD

pytestmark = [pytest.mark.slow, pytest.mark.once]


@pytest.fixture(scope="module")
def form_of(server):
    """The policy refuses these tools, so no stored call can have filled the form."""
    server.apply_policy(edited_by="one_admin")
    server.add_user("rater", "admin")
    with httpx.Client(base_url=server.url, trust_env=False, timeout=60) as admin:
        token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', admin.get("/accounts/login/").text)[1]
        admin.post("/accounts/login/", data={"csrfmiddlewaretoken": token, "username": "rater", "password": PASSWORD})
        yield lambda tool: admin.get("/policy/rate/", params={"tool": tool}).raise_for_status().text


def offered(form, field):
    return re.findall(r'<option value="(\w+)"', re.search(rf'(?s)<select name="{field}".*?</select>', form)[0])


def test_the_guard_gives_the_docstring_and_the_parameters(client, form_of):
    @guard(on_refusal=str, exclude=["session"])
    def ship(weight: float, country: str, boxes: int | None = None, session=None):
        """Send a parcel."""

    with Run("Ship", client=client):
        ship(2.5, "DE")
    form = form_of("ship")
    assert 'value="Send a parcel."' in form
    assert (set(offered(form, "number_argument")), offered(form, "text_argument")) == ({"weight", "boxes"}, ["country"])


def test_the_proxy_gives_the_servers_schema_and_annotations(server, form_of):
    async def play():
        async with host(server) as client:
            await client.list_tools()
            await client.call_tool("pay", {"amount": 5})
            await client.call_tool("count")

    asyncio.run(play())
    assert offered(form_of("till.pay"), "number_argument") == ["amount"]
    chosen = [re.search(r'value="(\w+)"[^>]*checked', form_of(tool))[1] for tool in ("till.pay", "till.count")]
    assert chosen == ["asks", "reads"]
