"""The bundled agent definitions, as the real hosts load them."""

from rig import staffing
from rig.agents import CLAUDE, CODEX, COPILOT, GEMINI, OPENCODE, for_each
from rig.catalogue import case


def install(world, agent):
    staffing.install(world, agent)
    world.courier.run("skills", "install", "--agents", f"--cli={agent.name}")


@for_each((CODEX, COPILOT, GEMINI, OPENCODE))
def offers_its_model_the_agent_definitions(world, agent):
    install(world, agent)
    staffing.spawn(world, agent, "--headless")
    staffing.delegate(world, agent.name, "hello")
    for role in ("planner", "implementer", "reviewer"):
        assert f"courier-{role}" in str(world.model.last_body), role


@case()
def claude_runs_as_one_of_the_agent_definitions(world):
    install(world, CLAUDE)
    flags = [*staffing.FLAGS[CLAUDE], "--agent", "courier-reviewer"]
    world.courier.run("spawn", "claude", "--headless", "--name=judge", "--", *flags)
    staffing.delegate(world, "judge", "hello")
    assert "Judge the diff against the task" in str(world.model.last_body)
