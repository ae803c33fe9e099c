from django.urls import path

from approvals.pages.admin import editor, named_value, people, policy, tuning

urlpatterns = [
    path("policy/", policy.policy, name="policy"),
    path("policy/edit/", editor.edit, name="policy-edit"),
    path("policy/proposals/<int:proposal_id>/", editor.proposal, name="policy-proposal"),
    path("policy/rate/", tuning.rate_tool, name="rate-tool"),
    path("policy/suggestions/<slug:suggestion_id>/", tuning.try_suggestion, name="try-suggestion"),
    path("policy/suggestions/<slug:suggestion_id>/dismiss/", tuning.dismiss_suggestion, name="dismiss-suggestion"),
    path("policy/values/<name>/", named_value.change_value, name="policy-value"),
    path("policy/<int:number>/", policy.policy, name="policy-version"),
    path("people/", people.people, name="people"),
    path("people/<name>/", people.person, name="person"),
    path("people/<name>/active/", people.set_active, name="person-active"),
    path("people/<name>/memberships/", people.add_membership, name="add-membership"),
    path("people/<name>/memberships/end/", people.end_membership, name="end-membership"),
    path("people/<name>/link/", people.new_link, name="person-link"),
    path("people/<name>/sso/", people.link_to_provider, name="person-sso"),
    path("people/<name>/tokens/", people.new_token, name="person-tokens"),
    path("people/<name>/tokens/<int:token_id>/revoke/", people.end_token, name="revoke-token"),
]
