import pytest

from plans.policies import apply_policy
from tests.support.pages import words

POLICY = """\
# the key was SECRET-comment
tools:
  items: {risk: read}
  refund:
    risk: high
    run: {http: {url: "https://u:SECRET-url@pay.example.com/", headers: {Authorization: SECRET-header}}}
rules:
  - {id: large, tool: refund, sum: args.amount, window: 24h, when: total > 500, require: {group: finance, quorum: 2}}
notify:
  - {webhook: "https://ops.example.com/SECRET-path", secret: SECRET-signature}
"""


@pytest.mark.parametrize("who", ["viewer", "reviewer", "admin"])
def test_only_admins_see_credentials_in_any_version(api, who):
    apply_policy(POLICY.encode())
    apply_policy(POLICY.replace("SECRET-header", "SECRET-new").encode())
    for address in ("/policy/", "/policy/2/", "/policy/3/"):
        assert ("SECRET" in api.signed_in(who).get(address).text) == (who == "admin")


def test_the_policy_in_words_and_what_changed(api):
    apply_policy(POLICY.encode())
    apply_policy(POLICY.replace("500", "400").encode())
    client = api.signed_in("viewer")
    page = words(client.get("/policy/"))
    assert "A call to refund for which total > 400 needs two people from finance" in page
    assert "refund High Plangate" in page
    assert "- when: total > 500 + when: total > 400" in page
    assert "Policy v2No longer in force" in words(client.get("/policy/2/"))
    assert "People may approve their own plans" in words(client.get("/policy/0/"))
    assert client.get("/policy/4/").status_code == 404
