"""Deletes what the project's build makes, and builds it again.

The install calls it with the build's commands, and the generated files that git holds. It keeps
those, and notes what the build makes. The learner and the verifier then call it with nothing.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
from pathlib import Path

RECORD = Path("/opt/venv/build.json")
WORKSPACE = "/workspace"


def paths() -> set[str]:
    found: set[str] = set()
    for folder, children, names in os.walk(WORKSPACE):
        children[:] = set(children) - {"node_modules", ".git"}
        found.update(os.path.join(folder, name) for name in children + names)
    return found


def build(folder: str, steps: list[str], outputs: list[str]) -> None:
    subprocess.check_call(["rm", "-rf", "--", *outputs], cwd=WORKSPACE)
    # The tests may be given another clock, which tools would take for a reason to do nothing.
    os.environ.pop("LD_PRELOAD", None)
    top = os.path.join(WORKSPACE, folder)
    os.environ["PATH"] = f"node_modules/.bin:{top}/node_modules/.bin:{os.environ['PATH']}"
    for step in steps:
        if subprocess.call(["sh", "-c", step], cwd=top):
            sys.exit(f"the build failed at: {step}")


def main() -> None:
    if len(sys.argv) == 1:
        build(**json.loads(RECORD.read_text()))
        return
    given, before = json.loads(sys.argv[1]), paths()
    build(**given)
    made = paths() - before
    outermost = sorted(path for path in made if os.path.dirname(path) not in made)
    RECORD.write_text(json.dumps({**given, "outputs": given["outputs"] + outermost}))


if __name__ == "__main__":
    main()
