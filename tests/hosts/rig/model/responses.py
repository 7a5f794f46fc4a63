"""The Responses wire format, as Codex speaks it."""

import json

from .conversation import Call, Conversation, Said, Told, text_of

PATH = "/v1/responses"


def session_of(headers, _body):
    return headers.get("thread-id")


def is_housekeeping(body):
    """The TUI asks for a thread's title on the side, in a fixed format."""
    return "format" in (body.get("text") or {})


def read(body):
    entries, calls = [], {}
    for item in body["input"]:
        kind = item.get("type", "message")
        if kind == "function_call":
            calls[item["call_id"]] = Call(item["name"], json.loads(item["arguments"]))
            entries.append(calls[item["call_id"]])
        elif kind == "function_call_output":
            calls[item["call_id"]].output = text_of(item["output"])
        elif kind == "message":
            entry = Said if item["role"] == "assistant" else Told
            entries.append(entry(text_of(item["content"])))
    return Conversation(entries, frozenset(_addresses(body)))


def write(body, action, serial):
    if isinstance(action, Call):
        item = {
            "type": "function_call",
            "call_id": f"call_{serial}",
            "arguments": json.dumps(action.arguments),
            **_addresses(body)[action.tool],
        }
    else:
        item = {
            "type": "message",
            "role": "assistant",
            "id": f"reply_{serial}",
            "content": [{"type": "output_text", "text": action.text}],
        }
    usage = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
    response = {"id": f"resp_{serial}", "usage": usage}
    events = [
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": response},
    ]
    return "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events)


def _addresses(body):
    """Map each tool's bare name to the fields that address it in a call."""
    found = {}
    for tool in body.get("tools", []):
        if tool["type"] == "function":
            found[tool["name"]] = {"name": tool["name"]}
        elif tool["type"] == "namespace":
            for name in (inner["name"] for inner in tool["tools"]):
                found[name] = {"name": name, "namespace": tool["name"]}
    return found
