"""The client that the conformance suite tests: Courier's proxy, with one server.

The arguments are the binary and the server's address. It calls every tool.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

ARGUMENTS = {"add_numbers": {"a": 2, "b": 3}}
# Some scenarios say which calls to make.
CONTEXT = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
courier, url = sys.argv[1:]

with tempfile.TemporaryDirectory() as home:
    env = {"HOME": home}
    (Path(home) / "project").mkdir()
    (Path(home) / "apps.toml").touch()
    servers = {"mcpServers": {"suite": {"url": url}}}
    (Path(home) / "mcp_servers.json").write_text(json.dumps(servers))
    own = [courier, f"--apps={home}/apps.toml"]
    flags = ["--harness=shell", f"--workspace={home}/project", "--mode=full"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    relay = subprocess.Popen([*own, "mcp", *flags], env=env, **pipes)

    def call(name, arguments):
        params = {"name": name, "arguments": arguments}
        request = {"id": 1, "method": "tools/call", "params": params}
        print(json.dumps(request), file=relay.stdin, flush=True)
        answers = (json.loads(line) for line in relay.stdout)
        result = next(answer for answer in answers if "id" in answer)["result"]
        assert not result.get("isError"), result
        return result["content"][0]["text"] if result["content"] else ""

    try:
        listed = json.loads(call("mcp_servers", {}))
        assert listed["servers"][0]["state"] == "running", listed
        names = [tool.removeprefix("suite__") for tool in listed["tools"]]
        each = [{"name": name, "arguments": ARGUMENTS.get(name, {})} for name in names]
        for wanted in CONTEXT.get("toolCalls", each):
            call(f"suite__{wanted['name']}", wanted["arguments"])
    finally:
        relay.communicate()
        subprocess.run([*own, "worker", "--stop"], env=env, check=True)
