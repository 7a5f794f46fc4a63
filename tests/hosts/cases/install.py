"""The hosts' own verdict on what `install` and `uninstall` leave behind."""

import json

from rig.catalogue import case
from rig.hosts.codex import Codex
from rig.hosts.gemini import Gemini
from rig.hosts.kimi import Kimi
from rig.hosts.opencode import Kilo, Opencode

USERS_COMMAND = "echo the user was here first"


@case()
def install_keeps_codex_hook_trusted(world):
    """Codex keys trust by position, so a hook that moves is no longer trusted."""
    codex = Codex(world)
    group = {"hooks": [{"type": "command", "command": USERS_COMMAND}]}
    hooks = {event: [group] for event in ("SessionStart", "UserPromptSubmit", "Stop")}
    (codex.home / "hooks.json").write_text(json.dumps({"hooks": hooks}))
    codex.trust_hooks()
    users = _trust(codex)
    assert set(users.values()) == {(USERS_COMMAND, "trusted")}, users

    world.courier.install()
    installed = _trust(codex)
    assert installed.items() > users.items(), installed

    codex.trust_hooks()
    world.courier.run("uninstall", "--apply")
    left = _trust(codex)
    assert left == users, left


@case()
def install_satisfies_kimi_doctor(world):
    """One unknown key in a hook would make Kimi drop every hook, the user's too."""
    config = Kimi(world).home / "config.toml"
    with config.open("a") as file:
        file.write(f'\n[[hooks]]\nevent = "Stop"\ncommand = "{USERS_COMMAND}"\n')

    for change, registered in (("install", True), ("uninstall", False)):
        world.courier.run(change, "--apply")
        text = config.read_text()
        assert USERS_COMMAND in text and ("courier" in text) == registered, text
        verdict = world.run("kimi", "doctor").stdout
        assert "OK config.toml" in verdict, verdict


@case()
def install_satisfies_gemini_from_notepad(world):
    gemini = Gemini(world)
    _save_as_notepad_does(gemini.home / "settings.json")
    world.courier.install("--harness", "gemini")
    _assert_registered(world, gemini.open_terminal())


@case()
def install_satisfies_opencode_from_notepad(world):
    """Its settings are in the other of its two files, and OpenCode merges them."""
    opencode = Opencode(world)
    file = (opencode.home / "opencode.json").rename(opencode.home / "opencode.jsonc")
    _save_as_notepad_does(file, "utf-8")
    (opencode.home / "opencode.json").write_text('{"autoupdate": false,}')
    _save_as_notepad_does(opencode.home / "opencode.json")
    world.courier.install("--harness", "opencode")
    _assert_registered(world, opencode.open_terminal())


def _save_as_notepad_does(file, encoding="utf-8-sig"):
    file.write_text(f"// mine\n{file.read_text()}\n", encoding, newline="\r\n")


def _assert_registered(world, session):
    """To open at all, the session had the user's own model and Courier's tools."""
    peers = world.courier.json("sessions")["peers"]
    assert [peer["session_id"] for peer in peers] == [session.id], peers


def _trust(codex):
    return {h["key"]: (h["command"], h["trustStatus"]) for h in codex.hooks()}


@case(needs=("kilo",))
def kilo_allows_no_shell_after_an_install_before_its_first_start(world):
    def rules_after_first_start(name, prepare):
        world.env["XDG_CONFIG_HOME"] = str(world.home / name)
        world.env["XDG_STATE_HOME"] = str(world.home / name / "state")
        prepare(world.home / name / "kilo")
        return json.loads(world.run("kilo", "debug", "config").stdout).get(
            "permission", {}
        )

    def add_settings(folder):
        folder.mkdir(parents=True)
        (folder / "kilo.json").write_text('{"mcp": {}}')

    Kilo(world)
    installed = rules_after_first_start(
        "a", lambda _: world.courier.install("--harness=kilo")
    )
    assert "bash" not in installed and "courier_courier_send_message" in installed, (
        installed
    )
    assert "allow" in repr(rules_after_first_start("b", add_settings)["bash"]), (
        "the trap is gone"
    )
