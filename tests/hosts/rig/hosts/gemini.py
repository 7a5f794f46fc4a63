"""Gemini CLI: its offline configuration and its terminal."""

import dataclasses
import json

from ..model.generate import LABEL, MODEL
from ..provision import Pin
from ..session import greet
from ..terminal import Terminal
from ..waiting import until

PIN = Pin("@google/gemini-cli", "0.72.0", "gemini")

SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "model": {"name": MODEL},
    "privacy": {"usageStatisticsEnabled": False},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
}


class Gemini:
    def __init__(self, world):
        self._world = world
        self.home = world.home / "gemini-home/.gemini"
        world.env.update(
            GEMINI_CLI_HOME=str(self.home.parent),
            GEMINI_API_KEY="dummy",
            GOOGLE_GEMINI_BASE_URL=world.model.origin,
        )
        self.home.mkdir(parents=True)
        (self.home / "settings.json").write_text(json.dumps(SETTINGS))
        trust = {str(world.project): "TRUST_FOLDER"}
        (self.home / "trustedFolders.json").write_text(json.dumps(trust))

    def open_terminal(self, *flags):
        world = self._world
        terminal = Terminal(world, "gemini", *flags)
        terminal.await_text("Type your message")

        def prompt(text):
            terminal.type(text)
            terminal.press_enter_until(lambda screen: "Type your message" in screen)

        session = greet(world, "gemini", prompt, terminal)
        (chat,) = self.home.glob("tmp/*/chats/session-*.jsonl")
        id_ = json.loads(chat.read_text().partition("\n")[0])["sessionId"]
        world.model.rename(LABEL, id_)
        until("Gemini to go idle", lambda: "esc to cancel" not in terminal.screen())
        return dataclasses.replace(session, id=id_)
