"""What every forked command finds ready. None of it may read Django's settings, which differ from child to child."""

import gc
import os
import pkgutil
import sys
from importlib import import_module

from django.conf import settings
from django.contrib.auth.hashers import PBKDF2PasswordHasher

import plans.core

MODULES = """
    pytest tests.support.forks plangate.cli.root
    celery.app.base celery.app.task celery.app.trace celery.app.amqp celery.worker.worker celery.worker.consumer
    celery.fixups.django celery.concurrency.thread kombu.transport.memory kombu.transport.redis
    django.contrib.admin django.contrib.auth.password_validation django.contrib.staticfiles.finders
    django.core.handlers.asgi django.core.mail django.core.management.commands.migrate
    django.db.backends.postgresql.base django.db.backends.sqlite3.base django.template.backends.django
    django.test django.views.generic
    cachetools cryptography.hazmat.primitives.serialization markdown_it servestatic.middleware
    environ graphviz httpx jinja2 limits prometheus_client psycopg_pool pygraphviz pythonjsonlogger.json
    standardwebhooks uvicorn uvicorn.protocols.http.httptools_impl
"""

sys.dont_write_bytecode = False  # as in tests.settings
os.environ.pop("DJANGO_SETTINGS_MODULE", None)
for name in (*MODULES.split(), *(found.name for found in pkgutil.walk_packages(plans.core.__path__, "plans.core."))):
    import_module(name)
assert not settings.configured

PBKDF2PasswordHasher.iterations = 1  # a million take a third of a second, for each user and each sign-in
gc.freeze()
