from approvals.notifications.models import Batch, Delivery, Notice, Post, Silence, Subscription
from approvals.notifications.slack.models import SlackCode, SlackLink
from approvals.policy_admin.models import Dismissal

__all__ = ["Batch", "Delivery", "Dismissal", "Notice", "Post", "Silence", "SlackCode", "SlackLink", "Subscription"]
