"""A task passes through three hosts and its result comes back, on one prompt."""

from rig.agents import CLAUDE, CODEX, GEMINI, KIMI, OPENCODE, open_all
from rig.catalogue import case
from rig.checks import Task, assert_fields, wakes


@case(default=True)
def chain_claude_gemini_opencode(world):
    _chain(world, CLAUDE, GEMINI, OPENCODE)


@case()
def chain_codex_kimi_claude(world):
    _chain(world, CODEX, KIMI, CLAUDE)


def _chain(world, *agents):
    """Nobody waits: each sender ends its turn, and the result reaches it."""
    (first, middle, last), task = open_all(world, agents), Task()
    body = f"Ask {last.harness} this, and shout the answer: {task.body}"
    first.prompt(f'Send {middle.harness} "{body}" and rest.')

    world.model.await_said(f"The result is: {task.answer.upper()}", first.id)
    sent = {each["alias"]: each for each in world.courier.json("list")["items"]}
    assert len(sent) == 2, sent
    for sender, receiver, result in (
        (first, middle, task.answer.upper()),
        (middle, last, task.answer),
    ):
        assert_fields(
            sent[receiver.harness],
            state="completed",
            result=result,
            sender_session_id=sender.id,
            sender_identity="verified",
            session_id=receiver.id,
            receiver_identity="verified",
        )
    for session in (first, last):
        assert len(wakes(world.model.history(session.id))) == 1, session
