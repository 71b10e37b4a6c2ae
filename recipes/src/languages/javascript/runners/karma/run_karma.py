"""Runs Karma once, with our settings on top of the project's."""

from __future__ import annotations

from typing import Iterator

from node_launch import Command, Start, main, script


def starts(command: Command, _files: list[str]) -> Iterator[Start]:
    settings = f"VERIFIER_KARMA={command.places[0]}"
    yield Start(
        [settings, *command.program, "start", script("karma_settings.cjs"), *command.options]
    )


if __name__ == "__main__":
    main(starts)
