from django.urls import path

from approvals.pages.plan import actions, listing, live, new, views

urlpatterns = [
    path("plans/", listing.plans, name="plans"),
    path("new/", new.new_plan, name="new-plan"),
    path("plans/<plan_id>/", views.plan, name="plan"),
    path("plans/<plan_id>/panel/", views.panel, name="plan-panel"),
    path("plans/<plan_id>/live/", live.plan_live, name="plan-live"),
    path("plans/<plan_id>/diff/", views.diff, name="diff"),
    path("plans/<plan_id>/diff/live/", live.diff_live, name="diff-live"),
    path("plans/<plan_id>/pause/", actions.pause, name="plan-pause"),
    path("plans/<plan_id>/resume/", actions.resume, name="plan-resume"),
    path("plans/<plan_id>/cancel/", actions.cancel, name="plan-cancel"),
    path("plans/<plan_id>/comments/", actions.comment, name="plan-comment"),
    path("plans/<plan_id>/constraints/", actions.add_constraint, name="plan-constraint"),
    path("plans/<plan_id>/constraints/<int:constraint_id>/lift/", actions.lift_constraint, name="plan-lift"),
    path("plans/<plan_id>/triggers/", actions.raise_trigger, name="plan-trigger"),
    path("plans/<plan_id>/triggers/<int:trigger_id>/retry/", actions.retry, name="plan-retry"),
    path("plans/<plan_id>/triggers/<int:trigger_id>/withdraw/", actions.withdraw, name="plan-withdraw"),
]
