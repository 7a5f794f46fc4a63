"""Replays a script against the calls that a conversation already holds.

A script is a generator that yields a `Call`, is sent that call's output, and
may return the agent's closing words.
"""

import json
import re

from .conversation import Call, Said


class Stuck(Exception):
    """The host did not show the agent what it needs."""


def resume(script, entries, tools):
    """Return the first step of `script` that `entries` lack, if there is one."""
    made = (entry for entry in entries if isinstance(entry, Call))
    output = None
    try:
        while True:
            step = script.send(output)
            same = (call for call in made if _key(call) == _key(step))
            if (call := next(same, None)) is None:
                if step.tool not in tools:
                    raise Stuck(f"{step.tool} is not among {sorted(tools)}")
                return step
            output = call.output
    except StopIteration as end:
        return end.value and Said(end.value)


def ask(tool, **arguments):
    """A step whose output must hold JSON."""
    return json_in((yield Call(tool, arguments)))


def json_in(output):
    """Hosts put lines of their own before a tool's output."""
    # Continue and Cline pass on MCP's own list of parts.
    if re.match(r'({"content":)?\[{"type":"text"', output):
        output = json.JSONDecoder().raw_decode(output, output.index("["))[0][0]["text"]
    for start in re.finditer(r"^[\[{]", output, re.MULTILINE):
        try:
            return json.JSONDecoder().raw_decode(output, start.start())[0]
        except ValueError:
            continue
    raise Stuck(f"a tool answered: {output}")


def _key(call):
    return call.tool, call.arguments
