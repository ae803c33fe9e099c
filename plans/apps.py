from django.apps import AppConfig


class PlansConfig(AppConfig):
    name = "plans"
    timers = {
        "plans.runtime.sweep.sweep": 0.25,
        "plans.worker.underway.renew_leases": 0.5,
        "plans.worker.tools.sessions.close_unneeded": 2,
        "plans.runtime.sweep.nudge_workers": 2,
        "plans.runtime.sweep.forget_old_answers": 3600,
    }

    def ready(self) -> None:
        from accounts import signals
        from plans.runtime import people

        signals.changing.connect(people.mark_approvals)
        signals.changed.connect(people.recount)
