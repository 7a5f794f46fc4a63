"""Process 1 of a case's namespaces. When it exits, the kernel ends all the rest."""

import os
import shutil
import subprocess
import sys
import traceback
from pathlib import Path

from . import catalogue
from .sandbox import SUITE
from .world import World

PROGRAMS = ("courier", "courier-client")
PRIVATE = ("/tmp", "/run")
# An administrator's settings, which hosts read whatever their home is.
MANAGED = ("/etc/claude-code", "/etc/codex", "/etc/gemini-cli", "/etc/opencode")
# Not under /tmp, where Codex refuses to set up its helper programs.
SCRATCH = Path("/run/case")


def main(name, hosts, binary):
    if os.getpid() != 1:
        sys.exit("this mounts over /tmp and /run; start it through tests/hosts/run")
    case = catalogue.cases()[name]
    programs = {each: Path(binary).with_name(each).open("rb") for each in PROGRAMS}
    _mount_private_folders(keep=[SUITE, Path(hosts)])
    (SCRATCH / "bin").mkdir(parents=True)
    for program, original in programs.items():
        with original, open(SCRATCH / "bin" / program, "wb") as copy:
            shutil.copyfileobj(original, copy)
            os.fchmod(copy.fileno(), 0o755)
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)

    if child := os.fork():
        return _reap_until(child)
    return _run(case, World(SCRATCH, [SCRATCH / "bin", f"{hosts}/node_modules/.bin"]))


def _mount_private_folders(keep):
    """Cover the shared folders, then bring back any of `keep` that lay under one."""
    handles = {folder: os.open(folder, os.O_RDONLY) for folder in keep}
    mount = ["mount", "--no-mtab", "--no-canonicalize"]
    for folder in (*PRIVATE, *filter(os.path.isdir, MANAGED)):
        subprocess.run([*mount, "-t", "tmpfs", "tmpfs", folder], check=True)
    for folder, handle in handles.items():
        if not folder.exists():
            folder.mkdir(parents=True)
            bind = [*mount, "--rbind", f"/proc/self/fd/{handle}", folder]
            subprocess.run(bind, pass_fds=[handle], check=True)
        os.close(handle)


def _reap_until(child):
    """Reap orphans as init would: a zombie would pass for a live host or worker."""
    while True:
        pid, status = os.wait()
        if pid == child:
            return 1 if status else 0


def _run(case, world):
    try:
        case.run(world)
    except Exception:
        failure = traceback.format_exc()
        print(world.collect_evidence())
        print(f"--- {case.name} failed\n{failure}")
        return 1
    finally:
        world.courier.stop_worker()
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
