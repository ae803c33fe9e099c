"""Using a sign-in link without a browser."""

import re


def use_link(client, link):
    """Open the link with this httpx client, and press its button."""
    token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', client.get(link).text)[1]
    return client.post(link, data={"csrfmiddlewaretoken": token})
