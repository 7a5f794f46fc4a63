"""A new user follows each guide of docs/guides, with its commands as written."""

from rig.agents import CLAUDE, CODEX, Agent
from rig.catalogue import case
from rig.manual import follow, page_blocks
from rig.model.guides import SCRIPTS
from rig.staffing import await_no_leftovers, listed, screen
from rig.world import World

from .gates import make_repository


@case()
def guide_to_reviews_is_followed(world: World) -> None:
    _set_up(world, CLAUDE, CODEX)
    printed = follow(world, *page_blocks("review"))

    assert all(SCRIPTS[it] in printed for it in ("sum", "product")), printed
    tasks = world.courier.json("list", "--tag", "scripts")["items"]
    statuses = [world.courier.status(task["id"]) for task in tasks]
    reviews = {
        it["alias"]: it["rounds"][-1]["review"]["reviewer"]
        for it in statuses
        if it["state"] == "completed" and "rounds" in it
    }
    assert reviews == {"claude": "codex", "codex": "claude"}, statuses
    assert not world.run("git", "status", "--short").stdout
    await_no_leftovers(world)


@case()
def guide_to_a_plan_is_followed(world: World) -> None:
    _set_up(world, CLAUDE, CODEX)
    printed = follow(world, *page_blocks("overnight"))

    assert "3 files changed" in printed, printed
    assert world.courier.json("report")["totals"]["landed"] == 3
    await_no_leftovers(world)
    world.run("git", "merge", "next")
    assert world.run("sh", "square.sh", "9").stdout == "81\n"


@case(needs=("nats-server",))
def guide_to_two_machines_is_followed(world: World) -> None:
    build = world.another_machine("build")
    _set_up(build, CLAUDE)
    hosts = world.root / "hosts"
    hosts.write_text("127.0.0.1 localhost build.example\n")
    world.run("mount", "--no-mtab", "--bind", str(hosts), "/etc/hosts")
    machines = {"# On the build box": build, "# On the laptop": world}

    printed = ""
    for block in page_blocks("two-machines"):
        printed += follow(machines[block[1].partition("\n")[0]], block)
        if (build.home / "invitation").exists():
            (build.home / "invitation").rename(world.home / "invitation")

    assert "coder@build" in printed and "No fault in src/upload.rs" in printed, printed
    assert world.courier.run("hub", "status", check=False).returncode == 1


def _set_up(world: World, *agents: Agent) -> None:
    """What each guide asks for under "Before you begin"."""
    make_repository(world)
    hosts = {agent: agent.host(world) for agent in agents}
    world.courier.run("setup", "--yes")
    if CODEX in hosts:
        hosts[CODEX].trust_hooks()
    world.evidence["attention"] = lambda: world.courier.run("attention").stdout
    world.evidence["screens"] = lambda: "".join(
        screen(world, it) for it in listed(world)
    )
