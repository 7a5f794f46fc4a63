"""A program started from a shell in a tmux pane, and used as a person would use it."""

import itertools
import shlex

from .waiting import until

# Two in quick succession can send a prompt twice.
LOOKS_BETWEEN_ENTERS = 25
PROMPT = "shell>"
_numbers = itertools.count(1)


def is_at_shell(screen):
    return screen.rstrip().endswith(PROMPT)


class Terminal:
    def __init__(self, world, *command):
        self._world = world
        self._name = f"terminal-{next(_numbers)}"
        size = ["-x", "200", "-y", "50"]
        shell = ["env", f"PS1={PROMPT} ", "sh", "-i"]
        self._tmux("new-session", "-d", "-s", self._name, *size, *shell)
        world.evidence[f"screen of {self._name}"] = self.screen
        self.start(*command)

    def start(self, *command):
        """Run a program from the pane's shell, on a cleared screen."""
        until("a shell prompt", lambda: is_at_shell(self.screen()))
        self.submit(f"clear; {shlex.join(command)}")
        until("the screen to be cleared", lambda: "clear; " not in self.screen())

    def screen(self):
        return self._tmux("capture-pane", "-p", "-t", self._name)

    def await_text(self, text):
        until(f"{text!r} on the screen of {self._name}", lambda: text in self.screen())

    def type(self, text):
        """Put `text` into the composer without sending it."""
        echo = text.rstrip()
        copies = self.screen().count(echo)
        self._tmux("set-buffer", "--", text)
        self._tmux("paste-buffer", "-p", "-t", self._name)
        until(f"the echo of {text!r}", lambda: self.screen().count(echo) > copies)

    def press(self, key):
        self._tmux("send-keys", "-t", self._name, key)

    def press_and_await_change(self, key):
        before = self.screen()
        self.press(key)
        until(f"the screen to answer {key}", lambda: self.screen() != before)

    def press_enter_until(self, is_sent):
        """For a host that drops an Enter which closely follows a paste."""

        presses = itertools.cycle([True] + [False] * LOOKS_BETWEEN_ENTERS)

        def sent():
            return is_sent(self.screen()) or (next(presses) and self.press("Enter"))

        until("the prompt to be sent", sent)

    def submit(self, text):
        self.type(text)
        self.press("Enter")

    def command(self, text, has_run):
        """Run a slash command. A completion list may take the first Enter."""
        self.type(text)
        self.press_enter_until(has_run)

    def _tmux(self, *arguments):
        return self._world.run("tmux", "-u", "-f", "/dev/null", *arguments).stdout
