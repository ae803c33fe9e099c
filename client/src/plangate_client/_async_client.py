from plangate_client._api import Api
from plangate_client._attempt import LEASE_SECONDS
from plangate_client._worker import Tools, Worker
from plangate_client.models import Plan


class AsyncClient(Api):
    """`url` and `token` default to PLANGATE_URL and PLANGATE_TOKEN. A request is retried for `retry_for` seconds."""

    async def work(
        self, tools: Tools, plan_id: str | None = None, *, concurrency: int = 4, lease: float = LEASE_SECONDS
    ) -> Plan:
        """Claim the steps of these tools, and call their functions with the arguments as keywords.

        With a `plan_id` this returns when `wait` would. Without one it works on all the agent's plans, for ever.
        """
        return await Worker(self, tools, concurrency, lease).work(plan_id)
