"""The agent with mail: fetch when told to, acknowledge, work, answer, read results."""

import itertools
import json
import re

from . import orders
from .conversation import Call, Said, Told
from .script import Stuck, ask, json_in, resume

FETCH = "courier_receive_messages"
SEND = "courier_send_message"
NOTICE = re.compile(r"\[COURIER_WAKE:|Courier: harness=")
HANDED_OVER = re.compile(r'^\[\{.*"message_id".*\}\]', re.MULTILINE)
POINTER = "wait for this session"
PASS_ON = re.compile(r"Ask (\w+) this, and shout the answer: (.+)")
RUN = re.compile(r"Report what `(.+)` prints")
ORDER = re.compile(r"Do this: (.+)")
IN_CHAT = "Answer in your own chat"


def next_action(conversation):
    """The next call for this turn's mail, or else what the agent has to say of it."""
    entries, tools = conversation.entries, conversation.tools
    words = []
    for at, notice in _notices_of_the_turn(entries) if FETCH in tools else ():
        script = _handle(notice, _passed_on(entries[:at]), tools)
        action = resume(script, entries[at:], tools)
        if isinstance(action, Call):
            return action
        if action:
            words.append(action.text)
    return Said("\n".join(words)) if words else None


def is_notice(entry):
    """A wake, or whatever a hook of Courier's said."""
    return isinstance(entry, Told) and bool(NOTICE.search(entry.text))


def _notices_of_the_turn(entries):
    """Each with its place. A wake and the words of its hook count as one."""
    spoke = (at for at, entry in enumerate(entries) if isinstance(entry, Said))
    turn = list(enumerate(entries))[max(spoke, default=-1) + 1 :]
    for _, group in itertools.groupby(turn, lambda pair: isinstance(pair[1], Told)):
        if notices := [pair for pair in group if is_notice(pair[1])]:
            yield notices[0][0], "\n".join(entry.text for _, entry in notices)


def _passed_on(entries):
    """Map each message that the agent sent to the task for which it did so."""
    sends = (e for e in entries if isinstance(e, Call) and e.tool == SEND)
    return {
        json_in(send.output)["id"]: send.arguments["tag"]
        for send in sends
        if "tag" in send.arguments
    }


def _handle(notice, passed_on, tools):
    handed = [json.loads(line) for line in HANDED_OVER.findall(notice)]
    mail = {each["message_id"]: each for batch in handed for each in batch}
    if not mail or POINTER in notice:
        mail |= {each["id"]: each for each in (yield from ask(FETCH))}
    words = []
    for id_, message in mail.items():
        kind, body = message["kind"], message["body"]
        if kind == "task" and id_ not in passed_on.values():
            words.append((yield from _do(id_, body, tools)))
        elif kind == "note":
            yield from ask("courier_acknowledge_message", message_id=id_)
        elif kind == "result" and message["about"] in passed_on:
            yield from _answer(passed_on[message["about"]], body.upper())
        elif kind != "task":
            words.append(f"The {kind} is: {body}")
    return "\n".join(filter(None, words))


def _do(task, body, tools):
    yield from ask("courier_acknowledge_message", message_id=task)
    if order := PASS_ON.search(body):
        yield from ask(SEND, alias=order[1], body=order[2], tag=task)
        return "Passed on."
    if order := RUN.search(body):
        command = {"cmd": order[1], "yield_time_ms": 30_000}
        yield from _answer(task, (yield Call("exec_command", command)))
        return None
    if order := ORDER.search(body):
        yield from _answer(task, (yield from orders.understand(order[1], tools)))
        return None
    if IN_CHAT in body:
        return f"Here it is: {_work(body)}"
    yield from _answer(task, _work(body))
    return None


def _answer(task, result):
    yield from ask("courier_return_result", message_id=task, body=result)


def _work(body):
    if token := re.search(r"^Reply with exactly: (.+)$", body, re.MULTILINE):
        return token[1]
    if word := re.search(r"Spell (\w+) backwards", body):
        return word[1][::-1]
    if file := re.fullmatch(r"Review (\S+)", body):
        return f"No fault in {file[1]}"
    raise Stuck(f"no way to do the task {body!r}")
