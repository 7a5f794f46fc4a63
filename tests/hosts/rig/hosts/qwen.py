"""Qwen Code: its offline configuration and its terminal. Its cases need `qwen`."""

import json

from ..session import Session, greet
from ..terminal import Terminal


class Qwen:
    def __init__(self, world) -> None:
        self._world = world
        self.home = world.home / ".qwen"
        world.env.update(
            OPENAI_BASE_URL=world.model.url,
            OPENAI_API_KEY="dummy",
            OPENAI_MODEL="scripted",
        )
        settings = {
            "security": {"auth": {"selectedType": "openai"}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False},
            "tools": {"approvalMode": "default"},
            # Each of these would make requests of its own.
            "memory": {"enableManagedAutoMemory": False},
            "ui": {"enableFollowupSuggestions": False},
            "model": {
                "generationConfig": {
                    "customHeaders": {"x-session-affinity": "${session_id}"}
                }
            },
            "outboundCorrelation": {"allowDynamicHeaderValues": True},
        }
        self.home.mkdir()
        chats = lambda: self.home.glob("projects/*/chats/*")  # noqa: E731
        world.evidence["qwen's records"] = lambda: "".join(
            f"{f.name}\n" + f.read_text()[-5000:] for f in chats()
        )
        (self.home / "settings.json").write_text(json.dumps(settings))

    def open_terminal(self, *flags: str) -> Session:
        terminal = Terminal(self._world, "qwen", *flags)
        terminal.await_text("Type your message")
        return greet(self._world, "qwen", terminal.submit, terminal)
