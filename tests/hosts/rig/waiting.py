"""Waiting on a condition, with a deadline."""

import time

# Generous, because it only bounds a failure: no case asserts a speed.
DEADLINE = 90


def until(what, probe):
    """Return the first truthy value of `probe()`, or fail naming `what`."""
    end = time.monotonic() + DEADLINE
    while not (value := probe()):
        if time.monotonic() > end:
            raise TimeoutError(f"gave up after {DEADLINE} s waiting for {what}")
        time.sleep(0.1)
    return value
