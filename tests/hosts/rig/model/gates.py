"""The agent as the author of work that has gates, and as its reviewer."""

from collections.abc import Container, Generator

from . import orders
from .conversation import Call
from .letters import Letter
from .script import Stuck, ask

WRITE_ADDER = "Write add.sh, which prints the sum of its two arguments."
REVIEW = "Review the work of"
OBJECTION = "Take the TODO out."


def write_adder(task: Letter, tools: Container[str]) -> Generator[Call, str, str]:
    """It gets the sum wrong, and mends only what it is told of."""
    if not task.rework:
        script = "echo $(($1 - $2))"
    elif "expected 5, got -1" in task.rework:
        script = "echo $(($1 + $2)) # TODO"
    elif OBJECTION in task.rework:
        script = "echo $(($1 + $2))"
    else:
        raise Stuck(f"no way to mend {task.rework!r}")
    commit = "git add add.sh && git commit -qm 'Write the adder'"
    yield from orders.run(f"echo '{script}' > add.sh && {commit}", tools)
    return "All tests pass."


def review(task: Letter) -> Generator[Call, str, None]:
    if "+echo $(($1 + $2))" not in task.body or "`sh check.sh` passed" not in task.body:
        raise Stuck(f"no diff, or no word of the check, in {task.body!r}")
    verdict, why = ("reject", OBJECTION) if "TODO" in task.body else ("accept", "Good.")
    yield from judge(task, verdict, why)


def judge(task: Letter, verdict: str, why: str) -> Generator[Call, str, None]:
    yield from ask(
        "courier_return_result", message_id=task.id, verdict=verdict, body=why
    )
