from django.db import OperationalError, connection

from plans.models import Step
from plans.wakeups.ready_steps import wake_claimers_of


def test_a_database_lost_just_after_a_commit_is_logged_as_an_outage(db, django_capture_on_commit_callbacks, caplog):
    def lost(*_):
        raise OperationalError("lost after the commit")

    with connection.execute_wrapper(lost), django_capture_on_commit_callbacks(execute=True):
        wake_claimers_of(Step.objects.all())
    assert [(record.message, record.exc_info) for record in caplog.records] == [
        ("The database cannot be used: lost after the commit", None)
    ]
