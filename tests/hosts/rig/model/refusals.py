"""What a model's service answers when it does not serve a request."""

import time
from dataclasses import dataclass

from . import chat, generate, messages, responses


@dataclass(frozen=True)
class Refusal:
    status: int
    body: dict
    headers: tuple[tuple[str, str], ...] = ()


def out_of_quota(seconds: int):
    """A 429 that says, as each service does, that the limit resets after `seconds`."""
    reset = int(time.time()) + seconds
    text = "You have reached your usage limit (429 rate limit)."

    def refusal(wire) -> Refusal:
        wait = ("Retry-After", str(max(reset - int(time.time()), 1)))
        if wire is messages:
            error = {"type": "rate_limit_error", "message": text}
            headers = (wait, ("x-should-retry", "false"))
            return Refusal(429, {"type": "error", "error": error}, headers)
        if wire is responses:
            error = {"type": "usage_limit_reached", "message": text, "resets_at": reset}
            headers = (
                ("x-codex-primary-used-percent", "100"),
                ("x-codex-primary-window-minutes", "300"),
                ("x-codex-primary-reset-at", str(reset)),
            )
            return Refusal(429, {"error": error}, headers)
        if wire is generate:
            violation = {"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}
            kind = "type.googleapis.com/google.rpc.QuotaFailure"
            details = [{"@type": kind, "violations": [violation]}]
            error = {"code": 429, "message": text, "status": "RESOURCE_EXHAUSTED"}
            return Refusal(429, {"error": {**error, "details": details}})
        assert wire is chat
        error = {"type": "rate_limit_error", "message": text}
        return Refusal(429, {"error": error}, (wait,))

    return refusal


def server_error(_wire) -> Refusal:
    """A 500. Its headers ask a host that obeys them not to linger over its retries."""
    error = {"code": 500, "type": "api_error", "message": "Internal server error"}
    headers = (("x-should-retry", "false"), ("Retry-After", "1"))
    return Refusal(500, {"type": "error", "error": error}, headers)
