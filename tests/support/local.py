"""Plangate in the test's own process and transaction, with a clock that the test moves."""

import operator
from datetime import timedelta

from django.test import Client
from django.utils import timezone

from accounts.memberships import record_ends
from accounts.models import User
from accounts.tokens import issue_token
from accounts.users import add_user
from ledger.keys import signer
from ledger.models import Stream
from plans.models import Step
from plans.runtime.actions.apply_policy import apply_policy
from plans.runtime.base import retry
from plans.runtime.sweep import sweep
from plans.worker import tasks
from tests.support.api import PASSWORD, USERS, Api, policy_text
from tests.support.databases import insert_rows, read_rows

_populated = {}


class Local(Api):
    def __init__(self, monkeypatch):
        self.skipped, real_now = timedelta(), timezone.now
        monkeypatch.setattr(timezone, "now", lambda: real_now() + self.skipped)
        monkeypatch.setattr(tasks, "_start", operator.call)  # no other thread can see the test's transaction
        monkeypatch.setattr(retry, "SANDBOX_WAIT_SECONDS", 60)
        monkeypatch.setattr(retry, "SLICE_SECONDS", 60)
        self.tokens, self._client = {}, Client()
        self._populate()

    def _populate(self):
        """Add the usual users and policy. After the first time, copy the rows that this made."""
        key = None if Stream.objects.exists() else signer().public.id  # the rows begin a ledger, and are signed
        if key in _populated:
            tokens, rows = _populated[key]
            self.tokens |= tokens
            insert_rows(rows)
            return
        for name, (role, groups) in USERS.items():
            self.add_user(name, role, groups)
        self.apply_policy()
        if key:
            _populated[key] = dict(self.tokens), read_rows()

    def add_user(self, name, role, groups=()):
        self.tokens[name] = issue_token(None, add_user(None, name, role, groups, None if role == "agent" else PASSWORD))

    def request(self, method, path, content, headers):
        return self._client.generic(method, path, content, headers.pop("Content-Type"), headers=headers)

    def apply_policy(self, **fields):
        apply_policy(policy_text(**fields).encode())

    def signed_in(self, name):
        """A client for the pages."""
        client = Client()
        client.force_login(User.objects.get(name=name), "django.contrib.auth.backends.ModelBackend")
        return client

    def wait(self, seconds):
        """Move the clock on, and run the timers."""
        self.skipped += timedelta(seconds=seconds)
        record_ends()
        sweep()

    def work(self):
        """Do in this thread what a worker would. The test's transaction never commits, so no worker is woken."""
        for _ in range(100):
            lookups = list(Step.objects.filter(looking_up=True).values_list("pk", flat=True))
            plans = set(Step.objects.startable().filter(by_worker=True).values_list("plan", flat=True))
            if not lookups and not plans:
                return
            for pk in lookups:
                tasks.look_up_context(pk)
            for pk in plans:
                tasks.run_steps(pk)
