"""The streamGenerateContent wire format, as Gemini CLI speaks it."""

import json

from .conversation import Call, Conversation, Said, Told, bare_name

MODEL = "gemini-2.5-flash"
LABEL = "gemini"
PATH = f"/v1beta/models/{MODEL}:streamGenerateContent"
SUMMARY_PATH = f"/v1beta/models/{MODEL}:generateContent"


def session_of(_headers, _body):
    """A request names no session, so a case has one Gemini, and says which it is."""
    return LABEL


def is_housekeeping(body):
    return not _full_names(body)


def read(body):
    entries, unanswered = [], []
    for content in body["contents"]:
        for part in content["parts"]:
            if call := part.get("functionCall"):
                unanswered.append(Call(bare_name(call["name"]), call["args"]))
                entries.append(unanswered[-1])
            elif answer := part.get("functionResponse"):
                unanswered.pop(0).output = "".join(
                    map(str, answer["response"].values())
                )
            elif "text" in part:
                entry = Said if content["role"] == "model" else Told
                entries.append(entry(part["text"]))
    for call in (entry for entry in entries if isinstance(entry, Call)):
        call.arguments.pop("wait_for_previous", None)
    return Conversation(entries, frozenset(_full_names(body)))


def write(body, action, _serial):
    if isinstance(action, Call):
        # Gemini CLI adds this flag to every tool, and tells the model to use it.
        arguments = {**action.arguments, "wait_for_previous": True}
        name = _full_names(body)[action.tool]
        part = {"functionCall": {"name": name, "args": arguments}}
    else:
        part = {"text": action.text}
    return f"data: {_response(part)}\n\n"


def summary():
    """The answer at `SUMMARY_PATH`, which is not streamed."""
    return _response({"text": "<state_snapshot>Nothing of note.</state_snapshot>"})


def _response(part):
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    usage = {"promptTokenCount": 1, "candidatesTokenCount": 1, "totalTokenCount": 2}
    return json.dumps({"candidates": [candidate], "usageMetadata": usage})


def _full_names(body):
    groups = (group.get("functionDeclarations", []) for group in body.get("tools", []))
    return {bare_name(tool["name"]): tool["name"] for group in groups for tool in group}
