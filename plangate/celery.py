import os

from celery import Celery

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "plangate.settings")
os.environ.setdefault("CELERY_SKIP_CHECKS", "1")

app = Celery("plangate")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks(["plans.worker", "approvals", "plangate.server"])
app.set_default()
