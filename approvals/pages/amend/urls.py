from django.urls import path

from approvals.pages.amend import document_editor, views

urlpatterns = [
    path("plans/<plan_id>/amend/", views.amend, name="amend"),
    path("plans/<plan_id>/amend/draft/", views.change_draft, name="amend-draft"),
    path("plans/<plan_id>/document/", document_editor.edit_document, name="edit-document"),
]
