"""The Celery task by which `plangate doctor` learns that a worker takes messages."""

from uuid import uuid4

from celery import shared_task

from plangate.celery import app

PING = "plangate.ping"


@shared_task(name=PING)  # type: ignore[untyped-decorator]
def ping(reply_to: str) -> None:
    with app.connection_for_write() as broker:
        broker.Producer().publish("pong", routing_key=reply_to)


def a_worker_answers(seconds: float) -> bool:
    name = f"plangate.pong.{uuid4().hex}"
    with app.connection_for_write() as broker, broker.SimpleBuffer(name) as replies:
        app.send_task(PING, [name], expires=seconds, connection=broker, retry=False, ignore_result=True)
        try:
            return bool(replies.get(timeout=seconds))
        except replies.Empty:
            return False
        finally:
            replies.consumer.cancel()
            replies.queue.delete()
