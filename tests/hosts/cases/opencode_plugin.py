"""What Courier's plugin must carry over from the user to a wake."""

import re

from rig.agents import OPENCODE
from rig.catalogue import case
from rig.checks import Task, assert_answered
from rig.waiting import until


@case()
def opencode_is_woken_as_the_agent_that_the_user_chose(world):
    """A session that only plans must not be woken as one that edits."""
    target, task = OPENCODE.open(world), Task()
    target.terminal.press_and_await_change("Tab")
    target.prompt("Say planning.")
    world.model.await_said("planning")
    world.courier.await_rest("opencode")

    message = world.courier.send("opencode", task.body)
    assert_answered(world, message, task, target, OPENCODE.route)
    signature = re.compile(rf"{task.answer}.*?▣\s+(\w+)", re.DOTALL)
    signed = until("the answer", lambda: signature.search(target.terminal.screen()))
    assert signed[1] == "Plan", signed[0]
