"""Runs Jest in one process."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Iterator

from node_launch import Command, Start, main, script

OPTIONS = ["--runInBand", "--ci", "--coverage=false", "--bail=0", "--watchAll=false"]


def starts(command: Command, files: list[str]) -> Iterator[Start]:
    patterns = [re.sub(r"[^\w/-]", ".", os.path.abspath(file)) + "$" for file in files]
    # An option that takes a list would swallow the patterns.
    words = [*command.program, *(patterns or command.places), *command.options, *OPTIONS]
    words += ["--watchman=false", "--passWithNoTests", f"--reporters={script('jest_reporter.cjs')}"]
    yield Start([*words, f"--cacheDirectory={command.cache}"], preload="jest_hook.cjs")
    # Only the folders of compiled files hold good for another tree.
    for path in filter(Path.is_file, Path(command.cache).glob("*")):
        path.unlink()


if __name__ == "__main__":
    main(starts)
