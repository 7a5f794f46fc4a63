"""OpenCode: its offline configuration and its terminal."""

import json

from ..provision import Pin
from ..session import greet
from ..terminal import Terminal
from ..waiting import until

PIN = Pin(
    "opencode-ai", "1.19.5", "opencode", native="opencode-linux-{arch}/bin/opencode"
)

SWITCHED_OFF = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")


class Opencode:
    program = "opencode"

    def __init__(self, world, **settings):
        self._world = world
        self.home = world.home / ".config" / self.program
        world.env.update(
            {f"{self.program.upper()}_DISABLE_{part}": "1" for part in SWITCHED_OFF}
        )
        # It installs its plugins' dependencies at each start. This ends that at once.
        world.env["npm_config_offline"] = "true"
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": world.model.url, "apiKey": "dummy"},
            "models": {"scripted": {}},
        }
        config = {"model": "scripted/scripted", "provider": {"scripted": provider}}
        self.home.mkdir(parents=True)
        (self.home / f"{self.program}.json").write_text(
            json.dumps({**config, **settings})
        )

    def open_terminal(self, *flags):
        terminal = Terminal(self._world, self.program, *flags)
        terminal.await_text("Ask anything")
        session = greet(self._world, self.program, terminal.submit, terminal)
        until("OpenCode to go idle", lambda: "esc interrupt" not in terminal.screen())
        return session


class Kilo(Opencode):
    """A fork of OpenCode. Its cases need `kilo`."""

    program = "kilo"

    def __init__(self, world, **settings):
        world.env["KILO_TELEMETRY_LEVEL"] = "off"
        super().__init__(world, **settings)
