"""Agents that Courier starts: spawned, wrapped, stopped and resumed."""

import json
import os
import signal
from pathlib import Path

from rig.agents import CLAUDE, CODEX, GEMINI, KIMI, OPENCODE, for_each
from rig.catalogue import case
from rig.staffing import (
    await_no_leftovers,
    await_screen,
    delegate,
    install,
    listed,
    save_stop_restore,
    screen,
    spawn,
)
from rig.terminal import Terminal, is_at_shell
from rig.waiting import until


@case()
def three_spawned_hosts_outlive_the_worker_and_resume(world):
    agents = (CLAUDE, CODEX, GEMINI)
    install(world, *agents)
    tasks = {}
    for agent in agents:
        prompt = f"--prompt=Reply with exactly: {agent.name}-first"
        tasks[agent.name] = spawn(world, agent, "--headless", prompt)["message_id"]
    # A wake that the kill cut short would rightly be held as uncertain.
    for task in tasks.values():
        until("a fetch", lambda task=task: world.courier.status(task)["delivered_at"])
    os.kill(world.courier.json("status")["worker"]["pid"], signal.SIGKILL)
    for alias, task in tasks.items():
        result = world.courier.run("wait", task).stdout
        assert f"{alias}-first" in result, result
        delegate(world, alias, f"{alias}-second")
    save_stop_restore(world, *tasks)


@case()
def one_task_is_run_as_from_ci(world):
    """The second task stops at an approval that nobody is there to give."""
    install(world, CODEX)
    world.courier.configure("[dispatch]\nstall_seconds = 5\n")
    once = ("spawn", "codex", "--headless", "--wait", "--stop", "--prompt")
    assert world.courier.run(*once, "Spell courier backwards").stdout == "reiruoc\n"
    await_no_leftovers(world)

    stuck = world.courier.run(*once, "Do this: Ask to run `touch made`.", check=False)
    assert stuck.returncode == 1 and "cancelled" in stuck.stderr, stuck
    await_no_leftovers(world)
    assert not (world.project / "made").exists()


@case()
def opencode_is_spawned_and_resumed(world):
    install(world, OPENCODE)
    task = spawn(world, OPENCODE, "--headless", "--prompt=Reply with exactly: first")[
        "message_id"
    ]
    assert "first" in world.courier.await_completed(task)["result"]
    save_stop_restore(world, "opencode")


@case()
def kimi_is_spawned_past_its_first_run_dialog(world):
    install(world, KIMI)
    refused = world.courier.run("spawn", "kimi", "--headless", check=False)
    assert refused.returncode == 1 and "Trust this folder?" in refused.stderr, refused
    await_no_leftovers(world)

    terminal = Terminal(
        world, "courier", "spawn", "kimi", "--name=kimi", "--", "--yolo"
    )
    terminal.await_text("Answer it there")
    world.courier.run("type", "kimi", "--key", "enter")
    until("Kimi to be ready", lambda: listed(world)["kimi"]["state"] == "ready")
    assert delegate(world, "kimi", "first")["dispatch_queue"]["route"] == "pty"
    (pane,) = world.run("tmux", "list-panes", "-aF#{?pane_active,,#D}").stdout.split()
    shown = ["tmux", "capture-pane", "-p", "-t", pane]
    until("the wake in the pane", lambda: "COURIER_WAKE" in world.run(*shown).stdout)
    save_stop_restore(world, "kimi")


@case()
def wrapped_gemini_keeps_its_draft_and_is_woken(world):
    install(world, GEMINI)
    terminal = Terminal(world, "courier", "run", "gemini", "--name=gemini")
    terminal.await_text("Type your message")
    until("a session", lambda: listed(world)["gemini"]["state"] == "ready")
    terminal.type("half a thought")
    message = world.courier.send("gemini", "Reply with exactly: woken")
    world.courier.await_hold(message, "draft")
    terminal.press("C-u")
    status = world.courier.await_completed(message)
    assert status["dispatch_queue"]["route"] == "pty", status
    world.courier.await_rest("gemini")
    terminal.command(GEMINI.quit, is_at_shell)
    assert not listed(world)


def crash_is_reported_and_leaves_no_orphan(world, agent):
    install(world, agent)
    pid = spawn(world, agent, "--headless")["process"]["pid"]
    world.courier.run("type", agent.name, "last-words", "--no-enter")
    await_screen(world, agent.name, "last-words")
    os.kill(pid, signal.SIGKILL)
    until("the failure", lambda: listed(world)[agent.name]["state"] == "failed")
    report = screen(world, agent.name)
    assert "ended by a signal" in report and "last-words" in report, report
    await_no_leftovers(world)


CRASHES = for_each([CLAUDE, GEMINI])(crash_is_reported_and_leaves_no_orphan)


@case()
def codex_with_no_terminal_asks_the_operator_and_resumes(world):
    install(world, CODEX)
    flags = ["--no-terminal", "--turn-timeout=20", "--prompt=Reply with exactly: first"]
    task = spawn(world, CODEX, *flags)["message_id"]
    assert "first" in world.courier.await_completed(task)["result"]

    def ask_to_touch(name):
        world.courier.await_rest("codex")
        world.courier.run("type", "codex", f"Ask to run `touch {name}`.")
        question = "Type `approve` or `deny`."
        until("a question", lambda: screen(world, "codex").strip().endswith(question))
        assert "needs approval" in listed(world)["codex"]["activity"]

    for verdict in ("deny", "approve"):
        ask_to_touch(verdict)
        world.courier.run("type", "codex", verdict)
    until("the approved command", (world.project / "approve").exists)
    ask_to_touch("unanswered")
    await_screen(world, "codex", "The turn was interrupted.")
    assert [file.name for file in world.project.iterdir()] == ["approve"]

    save_stop_restore(world, "codex")
    world.courier.await_rest("codex")
    assert listed(world)["codex"]["tokens"] == last_token_total(world)


def last_token_total(world):
    """By Codex's own record of the session."""
    (rollout,) = world.home.glob("codex-home/sessions/**/*.jsonl")
    events = [json.loads(line)["payload"] for line in rollout.read_text().splitlines()]
    counts = [event["info"] for event in events if event.get("type") == "token_count"]
    return [*filter(None, counts)][-1]["total_token_usage"]["total_tokens"]


@case()
def codex_is_proved(world):
    codex = install(world, CODEX)[CODEX]
    proof = ["proof", "codex", "--model=scripted", "--name=Ada", "--json"]
    refused = world.courier.run(*proof, check=False)
    assert json.loads(refused.stdout)["category"] == "custom_provider", refused

    settings = (codex.home / "config.toml").read_text()
    report = json.loads(world.courier.run(*proof, "--allow-custom-provider").stdout)
    assert (report["status"], report["turns_completed"]) == ("passed", 2), report
    assert not list(Path("/tmp").glob("courier-proof-*"))
    assert (codex.home / "config.toml").read_text() == settings

    (codex.home / "config.toml").write_text(settings.replace("model_provider = ", "# "))
    (codex.home / "auth.json").write_text(json.dumps({"OPENAI_API_KEY": "dummy"}))
    refused = world.courier.run(*proof, "--allow-custom-provider", check=False)
    assert json.loads(refused.stdout)["category"] == "api_key_account", refused


@case()
def layout_is_restored_as_panes_tabs_and_windows(world):
    install(world, CLAUDE)
    session = spawn(world, CLAUDE, "--headless")["session_id"]
    delegate(world, "claude", "first")
    world.courier.run("layout", "save")

    def places():
        """Each pane, as its tmux session and window."""
        listing = ["tmux", "list-panes", "-aF#{session_name}/#{window_index}"]
        return sorted(world.run(*listing).stdout.split())

    terminal = Terminal(world, "true")
    (own,) = places()
    for kind, place in (
        ("panes", own),
        ("tabs", own[:-1] + "1"),
        ("windows", "claude/0"),
    ):
        world.courier.run("stop", "claude")
        until("the agent's pane to close", lambda: places() == [own])
        terminal.submit(f"clear; courier layout restore --in {kind}")
        until(kind, lambda place=place: places() == sorted([own, place]))
        until("Claude", lambda: listed(world)["claude"]["state"] == "ready")
        terminal.await_text("resumed")
        assert delegate(world, "claude", kind)["session_id"] == session
