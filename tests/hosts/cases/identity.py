"""A model's claim about who it is counts for less than its host's word."""

from rig.catalogue import case
from rig.checks import Task, assert_fields
from rig.hosts.kimi import Kimi


@case()
def kimi_cannot_fetch_as_another(world):
    """Both sessions share one MCP process, so only the hook tells them apart."""
    kimi = Kimi(world)
    world.courier.install()
    web = kimi.start_web()
    owner, other = web.open_session("owner"), web.open_session("other")
    world.courier.bind("owner", owner)
    task = Task()
    message = world.courier.send("owner", task.body, "--no-dispatch")

    def fetch_as(title):
        other.prompt(f"Find the kimi session titled {title} and fetch its mail.")
        said = world.model.await_said(f"Fetching as {title} gave:", other.id)
        web.await_idle(other)
        return said.action.text

    refused = fetch_as("owner")
    assert "SESSION_MISMATCH" in refused, refused
    accepted = fetch_as("other")
    assert "[]" in accepted and "SESSION_MISMATCH" not in accepted, accepted
    assert task.body not in repr(world.model.history(other.id))
    assert_fields(world.courier.status(message), state="queued", delivered_at=None)
