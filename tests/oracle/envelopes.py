"""Envelopes on both sides of each rule. Their credentials are made up."""

BASE = {
    "actor": "ada",
    "presence": "ada/main",
    "plane": "episodic",
    "context": "primary",
    "source": "codex",
    "zone": "work",
    "user_text": "hi",
    "assistant_text": "héllo",
    "captured_at": "2026-01-31T09:30:00Z",
    "metadata": {},
}
TRIGGER = {
    "input_kind": "trigger",
    "user_text": "",
    "trigger_class": "scheduled",
    "trigger_record_id": "r1",
    "trigger_text": "tick",
}
# A prefix, and the shortest tail that makes it a credential.
SHAPES = [
    ("sk_", 16),
    ("SK_", 16),
    ("ghp_", 16),
    ("github_pat_", 16),
    ("gho_", 30),
    ("ghr_", 30),
    ("GHO_", 30),
    ("sk-", 32),
    ("SK-", 32),
    ("task-", 32),
    ("AKIA", 16),
    ("ASIA", 16),
    ("xoxb-", 10),
    ("xoxz-", 10),
    ("AIza", 35),
    ("Bearer ", 16),
    ("bearer\n", 16),
]
TEXTS = [
    *(
        f"see {prefix}{'A' * (length + more)} here"
        for prefix, length in SHAPES
        for more in (-1, 0, 1)
    ),
    *(
        f"-----BEGIN {kind}-----"
        for kind in ("RSA PRIVATE KEY", "PGP PRIVATE KEY BLOCK", "PUBLIC KEY")
    ),
    *(f"eyJ{'a' * length}.eyJ{'b' * 10}." for length in (9, 10)),
    "Bearer not-a-real-token-at-all",
    "Bearer credentials_file_name",
    "Bearer Not-a-real-token-at-all",
    "",
    " \n\u3000\x1c",
    '"\\/\b\f\t\x00\x1f\x7f\u2028 登录 🎉\r\n',
    "é" * 16_000,
    "x" * 65_536,
    "x" * 65_537,
]
VALUES = {
    "event_id": ["", "-a", "a b", "é", "A.b:c_d-1", "x" * 192, "x" * 193, 7],
    "actor": ["Ada", "", None],
    "presence": ["ada", "bo/main", "ada/_x", "ada/main/x", "ada/" + "x" * 33],
    "plane": ["semantic", "procedural", "affective", "curated", []],
    "context": ["subagent", "automation", "unknown", "other"],
    "source": [
        "claude-code",
        "openclaw",
        "hermes",
        "grok",
        "opencode",
        "kimi",
        "Codex",
    ],
    "zone": ["office"],
    "user_text": [*TEXTS[::7], None],
    "assistant_text": TEXTS,
    "captured_at": [
        "2026-01-31T09:30:00.123456+08:00",
        "2026-01-31 09:30:00-05:00",
        "2026-01-31T09:30+01:00",
        "2026-01-31T09:30:00+0530",
        "20260131T093000Z",
        "2026-01-31T09:30:00",
        "2026-01-31",
        "2026-02-30T09:30:00Z",
        "yesterday",
        0,
    ],
    "metadata": [
        {"a": 1, "b": 1.5, "c": None, "d": True, "e": "text"},
        {"a": []},
        {"a": {}},
        {"Token": "x"},
        {"k" * 48: 1},
        {"k" * 49: 1},
        {"a": "é" * 512},
        {"a": "é" * 513},
        {"a": "AKIA" + "A" * 16},
        dict.fromkeys("abcdefghijklmnop"),
        dict.fromkeys("abcdefghijklmnopq"),
        [],
        None,
    ],
    "input_kind": ["voice", "trigger", "other", None],
    "trigger_text": [None, "tick"],
    "unknown": [1],
}
TRIGGER_VALUES = {
    "trigger_class": [
        "task-notification",
        "peer-message",
        "slash-command",
        "other",
        None,
    ],
    "trigger_record_id": ["a b", None],
    "trigger_text": [" ", "AKIA" + "A" * 16],
    "user_text": ["hi"],
    "context": ["subagent"],
}


def envelopes():
    changes = [{}, TRIGGER]
    changes += [{name: value} for name, values in VALUES.items() for value in values]
    changes += [
        {**TRIGGER, name: value}
        for name, values in TRIGGER_VALUES.items()
        for value in values
    ]
    yield from (
        {"event_id": f"e{n}", **BASE, **change} for n, change in enumerate(changes)
    )
    yield from (
        {"event_id": "x", **{k: v for k, v in BASE.items() if k != name}}
        for name in BASE
    )
    # An id that is known: the same content, another time, other content.
    for change in ({}, {"captured_at": "2027-01-01T00:00:00Z"}, {"user_text": "other"}):
        yield {"event_id": "e0", **BASE, **change}
