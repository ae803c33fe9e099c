from tests.approvals.notifications.conftest import later, mailbox, subscribe
from tests.approvals.notifications.slack.conftest import deliver, get_code, link, press, slack

__all__ = ["deliver", "get_code", "later", "link", "mailbox", "press", "slack", "subscribe"]
