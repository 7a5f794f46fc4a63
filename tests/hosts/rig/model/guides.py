"""The agent as the author and the reviewer of the scripts that the guides ask for."""

import re
from collections.abc import Container, Generator

from . import gates, orders
from .conversation import Call
from .letters import Letter
from .script import Stuck

WRITE_SCRIPT = re.compile(
    r"Write (?P<file>\w+\.sh), which prints the (?P<what>\w+) of (two numbers|a number)"
)
SCRIPTS = {
    "sum": "expr $1 + $2",
    "product": 'expr $1 "*" $2',
    "square": "sh multiply.sh $1 $1",
}


def write_script(task: Letter, tools: Container[str]) -> Generator[Call, str, str]:
    order = WRITE_SCRIPT.search(task.body)
    if not order or task.rework:
        raise Stuck(f"no way to mend {task.rework!r}")
    command = f"echo '{SCRIPTS[order['what']]}' > {order['file']}"
    if "Commit it." in task.body:
        command += f" && git add {order['file']} && git commit -qm 'Write a script'"
    yield from orders.run(command, tools)
    return f"Wrote {order['file']}."


def review(task: Letter) -> Generator[Call, str, None]:
    order = WRITE_SCRIPT.search(task.body)
    if not order or f"+{SCRIPTS[order['what']]}" not in task.body:
        raise Stuck(f"no diff of the script in {task.body!r}")
    yield from gates.judge(task, "accept", "Good.")
