"""Stands in for ZCode's agent process: hooks and servers are its children.

It is sent a command and lines of input, and answers with the output.
"""

import json
import subprocess
import sys
from contextlib import suppress
from multiprocessing.connection import Connection


def converse(command, messages):
    """Send each message; read a line for each with an id, and then the rest."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as child:
        output = ""
        for message in messages:
            print(json.dumps(message), file=child.stdin, flush=True)
            output = child.stdout.readline() if "id" in message else ""
        return output + child.communicate()[0]


if __name__ == "__main__":
    with Connection(int(sys.argv[1])) as case, suppress(EOFError):
        while True:
            case.send(converse(*case.recv()))
