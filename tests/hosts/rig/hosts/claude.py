"""Claude Code: its offline configuration and its terminal."""

import json

from ..provision import Pin
from ..session import greet
from ..terminal import Terminal
from ..waiting import until

PIN = Pin(
    "@anthropic-ai/claude-code",
    "2.1.358",
    "claude",
    native="@anthropic-ai/claude-code-linux-{arch}/claude",
)

KEY = "dummy-key-for-a-scripted-model"


class Claude:
    def __init__(self, world):
        self._world = world
        self.home = world.home / "claude-home"
        world.env.update(
            CLAUDE_CONFIG_DIR=str(self.home),
            ANTHROPIC_BASE_URL=world.model.origin,
            ANTHROPIC_API_KEY=KEY,
            CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1",
            DISABLE_TELEMETRY="1",
            DISABLE_ERROR_REPORTING="1",
            DISABLE_AUTOUPDATER="1",
            # The scripted agent does not search for tools, so it is shown all of them.
            ENABLE_TOOL_SEARCH="false",
        )
        state = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": [KEY[-20:]], "rejected": []},
            "projects": {str(world.project): {"hasTrustDialogAccepted": True}},
        }
        self.home.mkdir()
        (self.home / ".claude.json").write_text(json.dumps(state))
        (self.home / "settings.json").write_text("{}")

    def change_settings(self, **settings):
        file = self.home / "settings.json"
        file.write_text(json.dumps({**json.loads(file.read_text()), **settings}))

    def open_terminal(self, *flags, mode="manual"):
        """The default mode would ask the vendor's server about each tool."""
        command = ["claude", "--permission-mode", mode, *flags]
        terminal = Terminal(self._world, *command)
        terminal.await_text("❯")
        session = greet(self._world, "claude", terminal.submit, terminal)
        until("Claude to go idle", lambda: "esc to interrupt" not in terminal.screen())
        return session
