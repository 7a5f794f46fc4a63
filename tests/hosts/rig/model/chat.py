"""The streaming chat-completions wire format, as Kimi Code and OpenCode speak it."""

import json

from .conversation import Call, Conversation, Said, Told, bare_name, text_of

PATH = "/v1/chat/completions"


def session_of(headers, body):
    return body.get("prompt_cache_key") or headers.get("x-session-affinity")


def is_housekeeping(body):
    return not body.get("tools")


def read(body):
    entries, calls = [], {}
    for message in body["messages"]:
        text = text_of(message.get("content"))
        if message["role"] == "tool":
            calls[message["tool_call_id"]].output = text
        elif message.get("tool_calls"):
            for call in message["tool_calls"]:
                name, arguments = (call["function"][k] for k in ("name", "arguments"))
                calls[call["id"]] = Call(bare_name(name), json.loads(arguments))
                entries.append(calls[call["id"]])
        elif message["role"] == "assistant":
            entries.append(Said(text))
        elif message["role"] != "system":
            content = message["content"]
            parts = content if isinstance(content, list) else [{"text": text}]
            entries += [Told(part.get("text", "")) for part in parts]
    return Conversation(entries, frozenset(_full_names(body)))


def write(body, action, serial):
    if isinstance(action, Call):
        function = {
            "name": _full_names(body)[action.tool],
            "arguments": json.dumps(action.arguments),
        }
        call = {"index": 0, "id": f"call_{serial}", "type": "function"}
        delta, finish = {"tool_calls": [{**call, "function": function}]}, "tool_calls"
    else:
        delta, finish = {"content": action.text}, "stop"
    choices = [
        {"index": 0, "delta": {"role": "assistant", **delta}},
        {"index": 0, "delta": {}, "finish_reason": finish},
    ]
    head = {"id": f"chat_{serial}", "object": "chat.completion.chunk"}
    usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
    parts = [
        *({"choices": [each]} for each in choices),
        {"choices": [], "usage": usage},
    ]
    chunks = [json.dumps({**head, "model": body["model"], **part}) for part in parts]
    return "".join(f"data: {chunk}\n\n" for chunk in [*chunks, "[DONE]"])


def _full_names(body):
    names = (tool["function"]["name"] for tool in body.get("tools", []))
    return {bare_name(name): name for name in names}
