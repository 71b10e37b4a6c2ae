"""Runs Jest in one process."""

from __future__ import annotations

import functools
import os
import re
from pathlib import Path
from typing import Iterator

from node_launch import Command, Start, main, script
from verifier_link import Link

OPTIONS = ["--runInBand", "--ci", "--coverage=false", "--bail=0", "--watchAll=false"]


def cache_of(link: Link) -> str:
    """While a task is made, runs on the same source share one. Jest's own keys miss changes."""
    return link.kept_for(link.submitted) if link.kept else os.path.join(link.built, "cache")


def starts(cache: str, command: Command, files: list[str]) -> Iterator[Start]:
    patterns = [re.sub(r"[^\w/-]", ".", os.path.abspath(file)) + "$" for file in files]
    # An option that takes a list would swallow the patterns.
    words = [*command.program, *(patterns or command.places), *command.options, *OPTIONS]
    words += ["--watchman=false", "--passWithNoTests", f"--reporters={script('jest_reporter.cjs')}"]
    yield Start([*words, f"--cacheDirectory={cache}"], preload="jest_hook.cjs")
    # Only the folders of compiled files hold good for another tree.
    for path in filter(Path.is_file, Path(cache).glob("*")):
        path.unlink()


if __name__ == "__main__":
    link = Link()
    main(functools.partial(starts, cache_of(link)), link)
