"""Agents that get Courier's MCP server and no hooks."""

from dataclasses import replace

from rig.agents import Agent, for_each
from rig.checks import Task
from rig.hosts import others
from rig.waiting import until

CRUSH = Agent("crush", others.crush, "", "", (), (), needs=("crush",))
CONTINUE = replace(CRUSH, name="continue", host=others.continue_cli, needs=("cn",))
ONE_PROMPT = {CRUSH: ("crush", "run", "--quiet"), CONTINUE: ("cn", "--auto", "-p")}


@for_each((CRUSH, CONTINUE))
def sends_waits_and_fetches(world, agent):
    agent.host(world)
    files = [file for file in world.home.rglob("*") if file.is_file()]
    before, task, courier = [file.read_bytes() for file in files], Task(), world.courier
    courier.install(f"--harness={agent.name}")
    courier.run("join", "script")
    world.start(*ONE_PROMPT[agent], f'Send script "{task.body}" and wait.')
    (message,) = until("the task", lambda: courier.json("inbox", "--as", "script"))
    courier.run("reply", message["id"], task.answer, "--as", "script")
    world.model.await_said(f"The result is: {task.answer}")

    courier.run("join", agent.name)
    courier.send(agent.name, "a-task-to-fetch")
    world.run(*ONE_PROMPT[agent], f"Fetch the mail of {agent.name}.")
    world.model.await_said("a-task-to-fetch")

    courier.run("uninstall", "--apply")
    assert [file.read_bytes() for file in files] == before
