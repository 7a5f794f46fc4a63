"""Watching one agent as its operator does: its state, and what needs the person."""

import json
import time

from .agents import KIMI, Agent
from .model.conversation import Conversation
from .model.letters import tasks_seen
from .staffing import await_screen, install, listed, spawn
from .terminal import Terminal
from .waiting import until
from .world import World

SENDER = "script"


def has_a_task(shown: Conversation) -> bool:
    return bool(tasks_seen(shown.entries))


class Watched:
    """An agent whose alias is the name of its host, and the script that sends to it."""

    def __init__(self, world: World, agent: Agent) -> None:
        self._world, self._agent, self.alias = world, agent, agent.name
        world.courier.run("join", SENDER)
        # The model's service is in trouble only once the agent has a task in hand.
        world.model.troubles = has_a_task
        world.evidence["attention"] = lambda: json.dumps(self.items())

    @classmethod
    def spawned(cls, world: World, agent: Agent, patience: int = 10) -> "Watched":
        install(world, agent, flags=("--approvals",))
        world.courier.configure(f"[dispatch]\nstall_seconds = {patience}\n")
        if agent is KIMI:
            command = ["spawn", "kimi", "--name=kimi", "--", "--yolo"]
            Terminal(world, "courier", *command).await_text("Answer it there")
            world.courier.run("type", "kimi", "--key", "enter")
            until("Kimi", lambda: listed(world)["kimi"]["state"] == "ready")
        else:
            spawn(world, agent, "--headless")
        return cls(world, agent)

    def give(self, body: str) -> str:
        """Send a task, and return its id once it has been delivered."""
        courier = self._world.courier
        task = courier.send(self.alias, body, "--as", SENDER)
        until("the delivery", lambda: courier.status(task)["delivered_at"])
        # The terminal takes no other key until a typed wake has been seen to go.
        wake = lambda: courier.status(task)["dispatch_queue"]["state"]  # noqa: E731
        until("the end of the wake", lambda: wake() != "working")
        return task

    def give_and_hold(self, body: str) -> str:
        """The same, and the model's next answer does not come until it is released."""
        model = self._world.model
        model.answering.clear()
        task = self.give(body)
        until(
            "the next request",
            lambda: any(has_a_task(e.shown) for e in model.exchanges),
        )
        return task

    def session(self) -> dict:
        listing = self._world.courier.json("sessions")
        (bound,) = (b for b in listing["bindings"] if b["alias"] == self.alias)
        (found,) = (
            s for s in listing["peers"] if s["session_id"] == bound["session_id"]
        )
        return found

    def items(self) -> list[dict]:
        return self._world.courier.json("attention")["items"]

    def await_state(self, state: str, *causes: str) -> dict:
        """Wait for the state, and print how long it took to show."""
        began = time.monotonic()

        def reached() -> dict | None:
            session = self.session()
            detail = session["agent_state_detail"]
            is_reached = session["agent_state"] == state and detail["cause"] in causes
            return detail if is_reached else None

        detail = until(f"{self.alias} to be {state} {causes}", reached)
        cause = detail["cause"]
        took = f"{time.monotonic() - began:.1f} s"
        evidence = detail["evidence"]
        print(f"     {self.alias}: {state} ({cause}) after {took}, by {evidence}")
        return detail

    def await_only_item(self, kind: str, task: str) -> dict:
        """The item is the only one, and `status --check` agrees."""

        def found() -> dict | None:
            items = self.items()
            return items[0] if [item["kind"] for item in items] == [kind] else None

        item = until(f"one item, of the kind {kind}", found)
        assert (item["alias"], item["message_id"]) == (self.alias, task), item
        assert self._world.courier.run("status", "--check", check=False).returncode == 1
        return item

    def await_done(self, task: str) -> dict:
        status = self._world.courier.await_completed(task)
        until("nothing to need the person", lambda: not self.items())
        return status

    def await_sender_told_once(self, task: str, words: str) -> None:
        def notices() -> list[str]:
            mail = self._world.courier.json("inbox", "--as", SENDER)
            return [each["body"] for each in mail if each["about"] == task]

        (notice,) = until("a notice to the sender", notices)
        assert words in notice, notice

    def press_escape(self) -> None:
        self._world.courier.run("type", self.alias, "--key", "esc")
        if self._agent.confirms_interrupt:
            await_screen(self._world, self.alias, self._agent.confirms_interrupt)
            self._world.courier.run("type", self.alias, "--key", "esc")
