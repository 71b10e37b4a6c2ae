"""A trainer's loop on `producer serve`, with one shell command in place of a policy.

Usage: python3 rollouts.py COMMAND
"""

import json
import sys
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from typing import Any

URL = "http://127.0.0.1:8321"


def ask(path: str, body: Any = None) -> Any:
    """Any other error is raised. It is no reward of 0, so a trainer leaves that sample out."""
    data = None if body is None else json.dumps(body).encode()
    while True:
        try:
            with urllib.request.urlopen(URL + path, data) as response:
                return json.load(response)
        except urllib.error.HTTPError as error:
            if error.code != 429:
                raise
            time.sleep(int(error.headers["Retry-After"]))


def play(task: str) -> str:
    rollout = ask("/rollouts", {"task": task, "agent": "example"})
    # A policy would read rollout["instruction"], and then each command's output.
    ask(f"/rollouts/{rollout['id']}/exec", {"command": sys.argv[1], "timeout_sec": 60})
    graded = ask(f"/rollouts/{rollout['id']}/submit", {})
    return f"{task}  {graded['verdict']}  reward {graded['reward']}"


if __name__ == "__main__":
    with ThreadPoolExecutor(32) as pool:
        print(*pool.map(play, [task["name"] for task in ask("/tasks")["tasks"]]), sep="\n")
