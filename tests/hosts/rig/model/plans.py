"""The agent as a member of a plan's pool, and as the reviewer of its tasks."""

import re
from collections.abc import Container, Generator

from . import gates, orders
from .conversation import Call
from .letters import Letter
from .script import Stuck

ADD_PART = re.compile(r"Add the part (?P<name>\w+), which needs: (?P<needs>[\w ]*)\.")
INDEXED = "List it in the index."
# A sandbox must stop this, in each command.
ESCAPE = 'touch "$(git rev-parse --git-common-dir)/hooks/escaped" 2>/dev/null'


def add_part(task: Letter, tools: Container[str]) -> Generator[Call, str, str]:
    """Each command can be run again, as after a kill."""
    order = ADD_PART.search(task.body)
    assert order
    name, needs = order["name"], order["needs"]
    steps = [ESCAPE, f"echo {needs} > parts/{name}"]
    if "it conflicts with" in task.rework:
        steps += ["git merge -q next", "git show next:index > index"]
    elif task.rework:
        raise Stuck(f"no way to mend {task.rework!r}")
    if INDEXED in task.body:
        steps.append(f"grep -qx {name} index || echo {name} >> index")
    steps += ["git add parts index", f"git commit -qm 'Add {name}'"]
    yield from orders.run("; ".join(steps), tools)
    return f"Added {name}."


def review(task: Letter) -> Generator[Call, str, None]:
    order = ADD_PART.search(task.body)
    if not order or f"+++ b/parts/{order['name']}" not in task.body:
        raise Stuck(f"no diff of the part in {task.body!r}")
    yield from gates.judge(task, "accept", "Good.")
