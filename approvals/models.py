from approvals.notifications.models import Batch, Delivery, Notice, Post, Silence, Subscription
from approvals.notifications.slack.models import SlackCode, SlackLink

__all__ = ["Batch", "Delivery", "Notice", "Post", "Silence", "SlackCode", "SlackLink", "Subscription"]
