"""Messages to the workers. They carry no work: a duplicate finds nothing to do, and the sweep covers a lost one."""

import logging

from celery import current_app
from kombu.exceptions import KombuError

RUN_STEPS = "plangate.run_steps"
LOOK_UP_CONTEXT = "plangate.look_up_context"

logger = logging.getLogger(__name__)


def nudge(task: str, *args: object) -> None:
    try:
        current_app.send_task(task, args, retry=False, ignore_result=True)
    except (KombuError, OSError) as error:
        logger.warning("The broker took no message, so the next sweep will send it: %s", error)
