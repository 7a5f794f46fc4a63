"""`screen`, `type` and `focus` for a session that its user opened in tmux."""

from rig.agents import AGENTS, CLAUDE, for_each
from rig.terminal import Terminal, is_at_shell


@for_each(AGENTS, default=(CLAUDE,))
def is_read_typed_into_and_focused(world, agent):
    session, courier = agent.open(world), world.courier
    Terminal(world, "sleep", "600")
    assert "hello-" in courier.run("screen", agent.name).stdout
    courier.run("type", agent.name, "Say typed-from-outside.")
    world.model.await_said("typed-from-outside", session.id)
    courier.await_rest(agent.name)
    pane = courier.json("focus", agent.name)["pane"]
    assert (
        "typed-from-outside"
        in world.run("tmux", "capture-pane", "-p", "-t", pane).stdout
    )
    assert (
        f"by hand: {agent.name}." in courier.run("layout", "save", check=False).stderr
    )

    session.terminal.command(agent.quit, is_at_shell)
    assert courier.run("type", agent.name, "touch typed", check=False).returncode != 0
    assert "touch typed" not in session.terminal.screen()
