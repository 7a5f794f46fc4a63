"""A program in a tmux pane, used as a person would use it."""

import itertools

from .waiting import until

_numbers = itertools.count(1)


class Terminal:
    def __init__(self, world, *command):
        self._world = world
        self._name = f"terminal-{next(_numbers)}"
        size = ["-x", "200", "-y", "50"]
        # The pane outlives the program, so that a crash leaves its screen behind.
        keep = ["set-option", "-g", "remain-on-exit", "on", ";"]
        self._tmux(*keep, "new-session", "-d", "-s", self._name, *size, "env", *command)
        world.evidence[f"screen of {self._name}"] = self.screen

    def screen(self):
        return self._tmux("capture-pane", "-p", "-t", self._name)

    def await_text(self, text):
        until(f"{text!r} on the screen of {self._name}", lambda: text in self.screen())

    def type(self, text):
        """Put `text` into the composer without sending it."""
        copies = self.screen().count(text)
        self._tmux("set-buffer", "--", text)
        self._tmux("paste-buffer", "-p", "-t", self._name)
        until(f"the echo of {text!r}", lambda: self.screen().count(text) > copies)

    def press(self, key):
        self._tmux("send-keys", "-t", self._name, key)

    def press_and_await_change(self, key):
        before = self.screen()
        self.press(key)
        until(f"the screen to answer {key}", lambda: self.screen() != before)

    def press_enter_until(self, is_sent):
        """For a host that drops an Enter which closely follows a paste."""

        def sent():
            return is_sent(self.screen()) or self.press("Enter")

        until("the prompt to be sent", sent)

    def submit(self, text):
        self.type(text)
        self.press("Enter")

    def _tmux(self, *arguments):
        return self._world.run("tmux", "-u", "-f", "/dev/null", *arguments).stdout
