"""Kimi has no session lock: REST would run a second copy of a terminal's session."""

from rig.catalogue import case
from rig.checks import Task, assert_fields, wakes
from rig.hosts.kimi import Kimi


@case()
def kimi_terminal_is_left_alone(world):
    kimi, courier = Kimi(world), world.courier
    courier.install()
    web = kimi.start_web()
    target = kimi.open_terminal()
    neighbour = web.open_session("neighbour")
    courier.bind("terminal", target)
    courier.bind("neighbour", neighbour)
    before = world.model.requests(target.id)

    task = Task()
    message = courier.send("terminal", task.body)
    assert_fields(courier.await_job(message, "held", "submitted"), reason="no_route")
    # A later message gets through, so REST was within reach all along.
    courier.await_completed(courier.send("neighbour", Task().body))
    assert world.model.requests(target.id) == before, "a second copy ran"
    status = courier.status(message)
    assert_fields(status, state="queued")
    assert_fields(status["dispatch_queue"], state="held")

    target.prompt("Say back-again.")
    status = courier.await_completed(message)
    assert_fields(status, result=task.answer, receiver_identity="verified")
    target.terminal.await_text("● back-again")
    for request in world.model.requests(target.id):
        assert not wakes(request.shown.entries), request
