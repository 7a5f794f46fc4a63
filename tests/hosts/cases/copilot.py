"""GitHub Copilot CLI, which Courier wakes by typing."""

from rig.catalogue import case
from rig.hosts.copilot import Copilot
from rig.staffing import await_screen, delegate, save_stop_restore, screen
from rig.terminal import Terminal
from rig.waiting import until

ALLOW = ("--", "--allow-tool", "courier")


def install(world):
    Copilot(world)
    world.courier.install("--harness=copilot")
    world.evidence["screen of copilot"] = lambda: screen(world, "copilot")


@case(needs=("copilot",))
def copilot_is_spawned_guarded_and_resumed(world):
    install(world)
    courier = world.courier
    courier.run("spawn", "copilot", "--headless", "--name=copilot", *ALLOW)
    assert delegate(world, "copilot", "first")["receiver_identity"] == "verified"

    courier.await_rest("copilot")
    courier.run("type", "copilot", "Ask to run `touch approved`.", "--no-enter")
    message = courier.send("copilot", "Reply with exactly: second")
    courier.await_hold(message, "draft")
    courier.run("cancel", message)
    courier.run("type", "copilot", "--key", "enter")
    await_screen(world, "copilot", "Do you want to")
    message = courier.send("copilot", "Reply with exactly: third")
    courier.await_hold(message, "dialog")
    assert not (world.project / "approved").exists()
    courier.run("type", "copilot", "--key", "enter")
    assert courier.await_completed(message)["result"] == "third"
    save_stop_restore(world, "copilot")


@case(needs=("copilot",))
def copilot_in_true_colour_finishes_its_turn_first(world):
    install(world)
    world.env["COLORTERM"] = "truecolor"
    terminal = Terminal(world, "courier", "run", "copilot", "--name=copilot", *ALLOW)
    terminal.await_text("? help")
    world.model.answering.clear()
    terminal.submit("Say hello.")
    until("the request", lambda: world.model.exchanges)
    message = world.courier.send("copilot", "Reply with exactly: first")
    world.courier.await_hold(message, "busy")
    world.model.answering.set()
    assert world.courier.await_completed(message)["result"] == "first"
    world.courier.await_rest("copilot")
    assert delegate(world, "copilot", "second")["dispatch_queue"]["route"] == "pty"
