from django.apps import AppConfig


class ApprovalsConfig(AppConfig):
    name = "approvals"
    timers = {
        "approvals.notifications.notices.store_reminders": 2,
        "approvals.notifications.timers.wake_workers": 1,
        "approvals.notifications.timers.forget_old": 3600,
    }

    def ready(self) -> None:
        from accounts.signals import passkey_changed
        from approvals.notifications.batches import redraw_hidden_posts
        from approvals.notifications.notices import store_gate_events
        from approvals.notifications.passkeys import tell_owner
        from plans.runtime.base.signals import changed, policy_applied

        changed.connect(store_gate_events)
        policy_applied.connect(redraw_hidden_posts)
        passkey_changed.connect(tell_owner)
