"""Pi: its offline configuration and its terminal. Its cases need `pi`."""

import json

from ..session import Session, greet
from ..terminal import Terminal


class Pi:
    def __init__(self, world) -> None:
        self._world = world
        self.home = world.home / ".pi/agent"
        world.env.update(PI_OFFLINE="1", PI_TELEMETRY="0")
        provider = {
            "baseUrl": world.model.url,
            "api": "openai-completions",
            "apiKey": "dummy",
            "models": [{"id": "scripted"}],
            # Otherwise its requests name no session.
            "compat": {"sendSessionAffinityHeaders": True},
        }
        settings = {
            "defaultProvider": "scripted",
            "defaultModel": "scripted",
            # Otherwise a short conversation has nothing to compact.
            "compaction": {"keepRecentTokens": 1},
        }
        self.home.mkdir(parents=True)
        (self.home / "models.json").write_text(
            json.dumps({"providers": {"scripted": provider}})
        )
        (self.home / "settings.json").write_text(json.dumps(settings))

    def open_terminal(self, *flags: str) -> Session:
        terminal = Terminal(self._world, "pi", *flags)
        terminal.await_text("scripted")
        return greet(self._world, "pi", terminal.submit, terminal)
