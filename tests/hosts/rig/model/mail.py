"""The agent as a receiver: fetch when told to, acknowledge, work, answer."""

import json
import re

from .conversation import Told
from .script import Stuck, ask, resume

FETCH = "courier_receive_messages"
HANDED_OVER = re.compile(r'^\[\{.*"message_id".*\}\]', re.MULTILINE)


def next_call(conversation):
    entries, tools = conversation.entries, conversation.tools
    notices = [at for at, entry in enumerate(entries) if is_notice(entry)]
    if not notices or FETCH not in tools:
        return None
    at = notices[-1]
    return resume(_handle(entries[at].text), entries[at:], tools)


def is_notice(entry):
    """A wake, a hook's pointer to the fetching tool, or bodies from a hook."""
    return isinstance(entry, Told) and bool(
        FETCH in entry.text or HANDED_OVER.search(entry.text)
    )


def _handle(notice):
    if handed := HANDED_OVER.search(notice):
        bodies = {each["message_id"]: each["body"] for each in json.loads(handed[0])}
    else:
        bodies = {each["id"]: each["body"] for each in (yield from ask(FETCH))}
    for message, body in bodies.items():
        yield from ask("courier_acknowledge_message", message_id=message)
        yield from ask("courier_return_result", message_id=message, body=_work(body))


def _work(body):
    if token := re.search(r"^Reply with exactly: (.+)$", body, re.MULTILINE):
        return token[1]
    if word := re.search(r"Spell (\w+) backwards", body):
        return word[1][::-1]
    raise Stuck(f"no way to do the task {body!r}")
