"""hcom on a real host, behind the few steps that the token benchmark takes."""

import json

from .agents import Agent
from .terminal import Terminal
from .waiting import until
from .world import World

SCRIPT = "script"
READY = {"claude": "❯", "codex": "? for shortcuts"}
FLAGS = {
    "claude": ("--permission-mode", "manual"),
    "codex": ("--sandbox", "danger-full-access"),
}


class Hcom:
    """One agent that hcom has started, and a script that writes to it."""

    def __init__(self, world: World, agent: Agent) -> None:
        self._world = world
        agent.host(world)
        # No check for an update, and no relay.
        flags = world.home / ".hcom/.tmp/flags"
        flags.mkdir(parents=True)
        (flags / "update_check").touch()
        world.env["HCOM_RELAY_ENABLED"] = "0"
        # Codex runs commands in a login shell, which would lose hcom from its PATH.
        (world.home / ".profile").write_text(f"PATH={world.env['PATH']}\n")
        self.terminal = Terminal(world, "hcom", agent.name, *FLAGS[agent.name])
        self.terminal.await_text(READY[agent.name])
        self.await_rest()
        self.terminal.type("Say hello.")
        self.terminal.press_enter_until(lambda _: world.model.exchanges)
        self.session = world.model.await_said("hello").session
        self.await_rest()
        world.run("hcom", "start", "--as", SCRIPT)

    def await_rest(self) -> None:
        until(
            "hcom's agent to rest", lambda: self._agent().get("status") == "listening"
        )

    def send(self, intent: str, text: str) -> None:
        to = f"@{self._agent()['name']}"
        self._world.run(
            "hcom", "send", "--name", SCRIPT, to, "--intent", intent, "--", text
        )

    def has_stored(self, text: str) -> bool:
        return (
            text
            in self._world.run(
                "hcom", "events", "--type", "message", "--last", "100"
            ).stdout
        )

    def _agent(self) -> dict:
        listed = json.loads(self._world.run("hcom", "list", "--json").stdout)
        return next((each for each in listed if each["name"] != SCRIPT), {})
