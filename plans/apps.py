from django.apps import AppConfig


class PlansConfig(AppConfig):
    name = "plans"
    timers = {
        "plans.runtime.sweep.sweep": 0.25,
        "plans.worker.in_flight.renew_leases": 0.5,
        "plans.tools.sessions.close_unneeded": 2,
        "plans.runtime.sweep.wake_workers": 2,
        "plans.api.call_wait.renew_listeners": 10,
        "plans.runtime.actions.withdraw_calls.withdraw_abandoned_calls": 3600,
        "plans.runtime.sweep.delete_old_idempotency_records": 3600,
    }

    def ready(self) -> None:
        from accounts import signals
        from plans.runtime.actions import change_user

        signals.changing.connect(change_user.mark_approvals)
        signals.changed.connect(change_user.recount)
        signals.token_revoked.connect(change_user.follow_revocation)
