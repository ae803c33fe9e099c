from approvals.notifications.models import Burst, Delivery, Notice, Post, Silence, Subscription
from approvals.notifications.slack.models import SlackCode, SlackLink

__all__ = ["Burst", "Delivery", "Notice", "Post", "Silence", "SlackCode", "SlackLink", "Subscription"]
