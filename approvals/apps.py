from django.apps import AppConfig


class ApprovalsConfig(AppConfig):
    name = "approvals"
    timers = {
        "approvals.notifications.notices.store_reminders": 2,
        "approvals.notifications.timers.wake_workers": 1,
        "approvals.notifications.timers.forget_old": 3600,
    }

    def ready(self) -> None:
        from accounts import signals as people
        from approvals.notifications.batches import redraw_hidden_posts
        from approvals.notifications.notices import store_gate_events
        from approvals.notifications.passkeys import tell_owner
        from approvals.notifications.receivers import subscribers_at
        from approvals.notifications.unattended import check_all_gates, wake_gate_pages
        from plans.runtime.base.signals import address_sought, changed, policy_applied

        address_sought.connect(subscribers_at)
        changed.connect(store_gate_events)
        policy_applied.connect(redraw_hidden_posts)
        people.passkey_changed.connect(tell_owner)
        for signal in (people.changed, people.absence_changed, policy_applied):
            signal.connect(check_all_gates)
        for signal in (people.changed, people.absence_changed):
            signal.connect(wake_gate_pages)
