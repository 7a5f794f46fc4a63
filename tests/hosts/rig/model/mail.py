"""The agent with mail. It fetches, acknowledges and answers only as it is told to."""

import itertools
import re
from dataclasses import replace

from . import gates, guides, orders, plans
from .conversation import Call, Said, Told
from .letters import DONE, FETCH, is_notice, letters_in, tasks_seen
from .script import Stuck, ask, json_in, resume

SEND = "courier_send_message"
POINTER = "wait for this session"
AGAIN = "may have begun"
PASS_ON = re.compile(r"Ask (\w+) this, and shout the answer: (.+)")
RUN = re.compile(r"Report what `(.+)` prints")
ORDER = re.compile(r"Do this: (.+)")
IN_CODE = "Put your closing line in a code block"
IN_CHAT = "Answer in your own chat"


def next_action(conversation):
    """The next call for this turn's mail, or else what the agent has to say of it."""
    entries, tools = conversation.entries, conversation.tools
    words = []
    notices = list(_notices_of_the_turn(entries)) if FETCH in tools else []
    # Mail that is given again takes the place of what was left unanswered.
    again = [n for n, (_, notice) in enumerate(notices) if AGAIN in notice]
    for at, notice in notices[max(again, default=0) :]:
        script = _handle(notice, entries[:at], tools)
        action = resume(script, entries[at:], tools)
        if isinstance(action, Call):
            return action
        if action:
            words.append(action.text)
    return Said("\n".join(words)) if words else None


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


def _read(notice):
    """The letters that came with the notice, and those that it says to fetch."""
    letters = letters_in(notice)
    is_full = "caller_session_id" in notice
    has_news = any(letter.kind != "reminder" for letter in letters)
    # Under the full contract, only the bodies themselves spare it the fetch.
    has_come = has_news or (not is_full and "Courier: " in notice)
    if POINTER in notice or not has_come:
        output = yield Call(FETCH)
        json_in(output)
        letters += letters_in(output)
    return list({(each.kind, each.id, each.body): each for each in letters}.values())


def _handle(notice, earlier, tools):
    letters = yield from _read(notice)
    passed_on, known = _passed_on(earlier), tasks_seen(earlier)
    given = {letter.id for letter in letters if letter.kind == "task"}
    words = []
    for letter in letters:
        if letter.kind == "reminder" and letter.id not in given:
            letter = yield from _recall(letter.id, known)
        if letter.kind == "task" and letter.id not in passed_on.values():
            words.append((yield from _do(letter, tools)))
        elif letter.kind == "note" and letter.needs_ack:
            yield from ask("courier_acknowledge_message", message_id=letter.id)
        elif letter.kind == "result" and letter.id in passed_on:
            task = yield from _recall(passed_on[letter.id], known, by_tool=False)
            words.append((yield from _answer(task, letter.body.upper())))
        elif letter.kind not in ("task", "reminder"):
            words.append(f"The {letter.kind} is: {letter.body}")
    return "\n".join(filter(None, words))


def _recall(task, known, by_tool=True):
    """A task that it was given before. A reminder says to finish it with the tool."""
    if task not in known:
        (found,) = letters_in((yield Call(FETCH, {"message_id": task})))
        return found
    by_line = known[task].ends_by_line and not by_tool
    return replace(known[task], needs_ack=False, ends_by_line=by_line)


def _do(task, tools):
    if task.needs_ack:
        yield from ask("courier_acknowledge_message", message_id=task.id)
    if order := PASS_ON.search(task.body):
        yield from ask(SEND, alias=order[1], body=order[2], tag=task.id)
        return "Passed on."
    if IN_CHAT in task.body:
        return f"Here it is: {work(task.body)}"
    if task.body.startswith(gates.REVIEW):
        yield from _review(task)
        return "Reviewed."
    if task.body == gates.WRITE_ADDER:
        result = yield from gates.write_adder(task, tools)
    elif plans.ADD_PART.search(task.body):
        result = yield from plans.add_part(task, tools)
    elif guides.WRITE_SCRIPT.search(task.body):
        result = yield from guides.write_script(task, tools)
    elif order := RUN.search(task.body):
        result = yield Call("exec_command", {"cmd": order[1], "yield_time_ms": 30_000})
    elif order := ORDER.search(task.body):
        result = yield from orders.understand(order[1], tools)
    else:
        result = work(task.body)
    if IN_CODE in task.body and task.ends_by_line:
        return f"{result}\n```\n{DONE} {task.id}\n```"
    return (yield from _answer(task, result))


def _review(task):
    if plans.ADD_PART.search(task.body):
        return plans.review(task)
    if guides.WRITE_SCRIPT.search(task.body):
        return guides.review(task)
    return gates.review(task)


def _answer(task, result):
    if task.ends_by_line:
        return f"{result}\n\n{DONE} {task.id}"
    yield from ask("courier_return_result", message_id=task.id, body=result)
    return None


def work(body):
    if token := re.search(r"^Reply with exactly: (.+)$", body, re.MULTILINE):
        return token[1]
    if word := re.search(r"Spell (\w+) backwards", body):
        return word[1][::-1]
    if file := re.fullmatch(r"Review (\S+)", body):
        return f"No fault in {file[1]}"
    raise Stuck(f"no way to do the task {body!r}")
