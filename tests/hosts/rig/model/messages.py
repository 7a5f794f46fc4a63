"""The Messages wire format, as Claude Code speaks it."""

import json

from .conversation import Call, Conversation, Said, Told, bare_name, text_of

PATH = "/v1/messages"


def session_of(headers, _body):
    return headers.get("X-Claude-Code-Session-Id")


def is_housekeeping(body):
    return not body.get("tools")


def read(body):
    entries, calls = [], {}
    for message in body["messages"]:
        content = message["content"]
        blocks = [{"text": content}] if isinstance(content, str) else content
        for block in blocks:
            if block.get("type") == "tool_use":
                calls[block["id"]] = Call(bare_name(block["name"]), block["input"])
                entries.append(calls[block["id"]])
            elif block.get("type") == "tool_result":
                calls[block["tool_use_id"]].output = text_of(block.get("content"))
            elif "text" in block:
                entry = Said if message["role"] == "assistant" else Told
                entries.append(entry(block["text"]))
    return Conversation(entries, frozenset(_full_names(body)))


def write(body, action, serial):
    if isinstance(action, Call):
        name, stop = _full_names(body)[action.tool], "tool_use"
        block = {"type": "tool_use", "id": f"toolu_{serial}", "name": name, "input": {}}
        arguments = json.dumps(action.arguments)
        delta = {"type": "input_json_delta", "partial_json": arguments}
    else:
        block, stop = {"type": "text", "text": ""}, "end_turn"
        delta = {"type": "text_delta", "text": action.text}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{serial}", "type": "message", "role": "assistant"}
    message.update(model=body["model"], content=[], usage=usage)
    events = [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage},
        {"type": "message_stop"},
    ]
    return "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events)


def _full_names(body):
    return {bare_name(tool["name"]): tool["name"] for tool in body.get("tools", [])}
