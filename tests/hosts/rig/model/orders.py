"""The agent at its user's command: the prompts that it understands."""

import re

from .conversation import Call, Said, Told
from .script import Stuck, ask, resume

WAITS = 5
SHELLS = ("Bash", "bash", "run_shell_command", "shell")
HAND_OUT = re.compile(r"Hand (?P<count>\d+) tasks to (?P<alias>\w+)\.")
FIND = r"Find the (?P<harness>\w+) session (?P<how>titled|in) (?P<where>\S+?)"


def next_action(conversation):
    """Carry on with the latest order given since the agent last spoke."""
    entries, tools = conversation.entries, conversation.tools
    for at, entry in reversed(list(enumerate(entries))):
        if isinstance(entry, Said):
            break
        if isinstance(entry, Told) and (script := understand(entry.text, tools)):
            return resume(script, entries[at:], tools)
    return None


def understand(text, tools):
    def order(pattern):
        return re.search(f"^{pattern}$", text, re.MULTILINE)

    if found := order(r"Say (\S+)\."):
        return _say(found[1])
    if order(r"Ask me which colour\."):
        return _ask_user(tools)
    if found := order(r"Run `(.+)`\."):
        return run(found[1], tools)
    if found := order(r"Ask to run `(.+)`\."):
        return run(found[1], tools, sandbox_permissions="require_escalated")
    if found := order(r"Create proof\.txt containing exactly: ([\w ]+)"):
        return run(f"printf '{found[1]}' > proof.txt", tools)
    if found := order(r"Replace (\w+) with ([\w-]+)\."):
        return run(f"sed -i s/{found[1]}/{found[2]}/ proof.txt", tools)
    if found := order(r"Write the file (\S+)\."):
        return _write(found[1], tools)
    if found := order(r"In a worktree, run `(.+)`\."):
        return _run_in_worktree(found[1], tools)
    if found := order(r"Start the plan (\S+)\."):
        return _start_plan(found[1])
    if found := HAND_OUT.search(text):
        return _hand_out(found["alias"], numbered_tasks(found["count"]))
    if found := order(r'Send (\w+) "(.+)" and wait\.'):
        return _send_and_wait(found[1], found[2])
    if found := order(r'Send ([\w@]+) "(.+)" and rest\.'):
        return _send(found[1], found[2])
    if found := order(
        r"Use Courier to have the (\w+) session in this folder review (\S+)\."
    ):
        return _send_to_only(found[1].lower(), f"Review {found[2]}")
    if found := order(r"Fetch the mail of (\w+)\."):
        return _fetch(found[1])
    if found := order(FIND + r" and fetch its mail\."):
        return _fetch_as(**found.groupdict())
    if found := order(
        FIND + r', bind it as (?P<alias>\w+), send it "(?P<task>.+)", '
        r"wait and report the result\."
    ):
        return _delegate(**found.groupdict())
    return None


def _say(word):
    yield from ()
    return word


def run(command, tools, **for_codex):
    if "exec_command" in tools:
        arguments = {"cmd": command, "yield_time_ms": 30_000, **for_codex}
        output = yield Call("exec_command", arguments)
    elif "run_commands" in tools:
        output = yield Call("run_commands", {"commands": [command]})
    else:
        shell = next((name for name in SHELLS if name in tools), SHELLS[0])
        output = yield Call(shell, {"command": command})
    return f"The command printed: {output}"


def _run_in_worktree(command, tools):
    yield Call("EnterWorktree", {"name": "aside"})
    return (yield from run(command, tools))


def _write(path, tools):
    """Use the host's own tool for an edit."""
    patch = f"*** Begin Patch\n*** Add File: {path}\n+text\n*** End Patch"
    field = "file_path" if "NotebookEdit" in tools else "path"
    shapes = {
        "exec_command": {"cmd": f"apply_patch <<'END'\n{patch}\nEND"},
        "Write": {field: path, "content": "text"},
        "write_file": {"file_path": path, "content": "text"},
        "write": {"filePath" if "glob" in tools else "path": path, "content": "text"},
        "create": {"path": path, "file_text": "text"},
    }
    for tool, arguments in shapes.items():
        if tool in tools:
            yield Call(tool, arguments)
            return "Written."
    raise Stuck(f"no tool writes a file among {sorted(tools)}")


def _ask_user(tools):
    """Use the host's own tool for a question, which opens a dialog."""
    text = "Which colour?"
    options = [{"label": name, "description": name} for name in ("Red", "Blue")]
    question = {"question": text, "header": "Colour", "options": options}
    # Two pairs of hosts each share a name for the tool, and differ in its arguments.
    choice = {"multiSelect": False} if "NotebookEdit" in tools else {}
    colour = {"colour": {"type": "string", "enum": ["Red", "Blue"]}}
    form = {"message": text, "requestedSchema": {"properties": colour}}
    listed = {"questions": [{**question, "type": "choice"}]}
    shapes = {
        "AskUserQuestion": {"questions": [{**question, **choice}]},
        "ask_user": listed if "run_shell_command" in tools else form,
        "ask_user_question": {"questions": [{**question, "multiSelect": False}]},
        "question": {"questions": [question]},
        "request_user_input": {"questions": [{**question, "id": "colour"}]},
    }
    for tool, arguments in shapes.items():
        if tool in tools:
            answer = yield Call(tool, arguments)
            return f"You chose: {answer}"
    raise Stuck(f"no tool asks the user among {sorted(tools)}")


def _send(alias, task):
    sent = yield from ask("courier_send_message", alias=alias, body=task)
    if not sent["sender_can_be_woken"]:
        raise Stuck(f"told to rest, but nothing would wake it: {sent}")
    return "Sent."


def _start_plan(path):
    started = yield from ask("courier_start_plan", path=path)
    if "End your turn" not in started["next_step"]:
        raise Stuck(f"not told to rest: {started}")
    return "Started."


def numbered_tasks(count: str | int) -> list[str]:
    return [f"Spell word{number:02} backwards" for number in range(int(count))]


def _hand_out(alias, tasks):
    sent = yield from ask("courier_send_message", alias=alias, body="", each=tasks)
    if "End your turn" not in sent["next_step"]:
        raise Stuck(f"not told to rest: {sent}")
    return "Sent."


def _send_to_only(harness, task):
    peers = yield from _sessions()
    names = [peer["name"] for peer in peers if peer["harness"] == harness]
    if len(names) != 1:
        raise Stuck(f"{len(names)} {harness} sessions among {peers}")
    return (yield from _send(names[0], task))


def _fetch(session):
    mail = yield from ask("courier_receive_messages", caller_session_id=session)
    return f"The mail is: {[message['body'] for message in mail]}"


def _fetch_as(harness, how, where):
    session = yield from _find(harness, how, where)
    output = yield Call("courier_receive_messages", {"caller_session_id": session})
    return f"Fetching as {where} gave: {output}"


def _delegate(harness, how, where, alias, task):
    session = yield from _find(harness, how, where)
    target = {"alias": alias, "harness": harness, "session_id": session}
    yield from ask("courier_bind_target", **target)
    return (yield from _send_and_wait(alias, task))


def _send_and_wait(alias, task):
    sent = yield from ask("courier_send_message", alias=alias, body=task)
    for _ in range(WAITS):
        status = yield from ask("courier_wait_for_receipt", message_id=sent["id"])
        if status["state"] == "completed":
            return f"The result is: {status['result']}"
    raise Stuck(f"no result after {WAITS} waits: {status}")


def _sessions():
    listing = yield from ask("courier_list_sessions")
    return listing["items" if "items" in listing else "peers"]


def _find(harness, how, where):
    peers = yield from _sessions()
    field = {"titled": "title", "in": "cwd"}[how]
    # A compact list leaves out a folder that is the caller's own.
    peers = [{"title": "", "cwd": where, **peer} for peer in peers]
    found = [p for p in peers if (p["harness"], p[field]) == (harness, where)]
    if len(found) != 1:
        raise Stuck(f"{len(found)} {harness} sessions {how} {where} among {peers}")
    return found[0]["session_id"]
