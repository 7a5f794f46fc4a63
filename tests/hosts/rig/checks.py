"""Tasks and assertions that several cases share."""

import re
import secrets

from .model.conversation import Told
from .waiting import until

DRAFT = "half typed 草稿"


class Task:
    """A task whose answer can only come from a model that read its body."""

    def __init__(self):
        word = secrets.token_hex(8)
        self.body = f"Spell {word} backwards"
        self.answer = word[::-1]

    def order(self, target):
        """The prompt that has an agent hand this task to the session described."""
        return (
            f'Find the {target}, bind it as helper, send it "{self.body}", '
            "wait and report the result."
        )


class Gate:
    """A tool call that lasts as long as the case wants, so no step races a sleep."""

    SCRIPT = (
        "touch started; until [ -e released ]; do sleep 0.1; done; echo gate passed"
    )

    def __init__(self, world, session):
        self._project = world.project
        (self._project / "gate.sh").write_text(self.SCRIPT)
        session.prompt("Run `sh gate.sh`.")
        until("the tool to start", (self._project / "started").exists)

    def release(self):
        (self._project / "released").touch()


def send_and_rest(world, alias, sender, task):
    """Have the agent send `task` to `script`, which the case plays. Return its id."""
    world.courier.run("join", "script")
    sender.prompt(f'Send script "{task.body}" and rest.')
    world.model.await_said("Sent.", sender.id)
    world.courier.await_rest(alias)
    (message,) = world.courier.json("inbox", "--as", "script")
    return message["id"]


def leave_a_task_open(world, alias, session, awaited):
    """Have the agent pass a task on to `script`, which gives it a reason to rest.

    Return the ids of the task that it awaits, and of its own.
    """
    world.courier.run("join", "script")
    body = f"Ask script this, and shout the answer: {awaited.body}"
    left = world.courier.send(alias, body)
    world.model.await_said("Passed on.", session.id)
    world.courier.await_rest(alias)
    (sent,) = world.courier.json("inbox", "--as", "script")
    return sent["id"], left


def assert_fields(actual, **expected):
    found = {name: actual.get(name) for name in expected}
    assert found == expected, f"expected {expected}\nin {actual}"


def wakes(entries):
    told = (entry.text for entry in entries if isinstance(entry, Told))
    return [text for text in told if re.search(r"\[COURIER_WAKE:msg_\w+:\d+\]", text)]


def assert_woken_once(world, session, status):
    found = wakes(world.model.history(session.id))
    assert len(found) == 1, found
    assert f"[COURIER_WAKE:{status['id']}:" in found[0], found
    assert status["body"] not in found[0], found


def assert_answered(world, message, task, receiver, route):
    """A wake by `route` brought the session to answer."""
    status = world.courier.await_completed(message)
    assert_fields(
        status, result=task.answer, session_id=receiver.id, receiver_identity="verified"
    )
    assert_fields(world.courier.await_job(message, "submitted"), route=route)
    assert_woken_once(world, receiver, status)


def assert_round_trip(world, task, sender, receiver, route):
    """The sender's model reports the answer, and the receipts tell the same story."""
    report = world.model.await_said("The result is:")
    assert report.action.text == f"The result is: {task.answer}", report.action
    status = world.courier.only_message()
    assert_fields(
        status,
        state="completed",
        body=task.body,
        result=task.answer,
        sender_harness=sender,
        sender_session_id=report.session,
        sender_identity="verified",
        harness=receiver.harness,
        session_id=receiver.id,
        receiver_identity="verified",
    )
    assert_fields(status["dispatch_queue"], route=route)
    times = [status[f"{step}_at"] for step in ("created", "delivered", "completed")]
    assert all(times) and times == sorted(times), status

    assert_woken_once(world, receiver, status)
    assert_fields(status, acknowledged_at=None)
