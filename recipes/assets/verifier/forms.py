"""Writes the tests' text in the forms that were dealt. A form is a dictionary:

- `path` is its file, and `edits` are what it changes there, each a start, an end and a text.
- In a compiled language, `body` is the range of the function that it changes. One build then holds
  a copy of it for each form, and a key that each round is given chooses among them. `guard` is a
  further condition, and `prelude` an edit that the choice needs. Edits that ask `{when}` they apply
  need no copy of their own. They are made in all, so that they do not mark the real one.
"""

from __future__ import annotations

import random
from typing import Any, Collection, Dict, Iterable, List, Sequence

Form = Dict[str, Any]
# The forms of one round. A test that has none is real.
Deal = List[Form]

WHEN = "{when}"
luck = random.SystemRandom()


def new_word() -> str:
    return f"{luck.getrandbits(64):016x}"


def edited(text: bytes, edits: Iterable[Sequence[Any]], offset: int = 0) -> bytes:
    for start, end, new in sorted(edits, key=lambda edit: -edit[0]):
        new = new if isinstance(new, bytes) else new.encode()
        text = text[: start - offset] + new + text[end - offset :]
    return text


def as_dealt(path: str, text: bytes, deal: Deal) -> bytes:
    own = (form for form in deal if form["path"] == path and not form.get("body"))
    return edited(text, (edit for form in own for edit in form["edits"]))


class Switchboard:
    """The text for one build that serves all rounds. `switch` holds the language's templates."""

    def __init__(self, switch: dict[str, str], deals: list[Deal]) -> None:
        self.switch, self.deals = switch, deals
        # The rounds in which each condition holds, by its word.
        self.words: dict[str, Collection[int]] = {}
        # Only the source has it, so a build that holds it has embedded the source.
        self.mark = new_word()

    def when(self, rounds: Collection[int], guard: str | None = None) -> str:
        """A condition that holds in these rounds. It shows nothing of them, or of any other."""
        word = new_word()
        self.words[word] = rounds
        condition = self.switch["condition"].replace("{word}", word)
        return f"({condition}) && {guard}" if guard else f"({condition})"

    def key(self, at: int) -> str:
        """The words that hold in this round, among others, so that all keys are of one length."""
        return " ".join(
            sorted(word if at in rounds else new_word() for word, rounds in self.words.items())
        )

    def text(self, path: str, text: bytes) -> bytes:
        forms: list[Form] = []
        for form in (form for deal in self.deals for form in deal):
            forms += (
                [form] if form["path"] == path and form.get("body") and form not in forms else []
            )
        edits: set[Sequence[Any]] = {tuple(form["prelude"]) for form in forms if form["prelude"]}
        for start, end in {tuple(form["body"]) for form in forms}:
            own = [form for form in forms if form["body"] == [start, end]]
            edits.add((start, end, self.body(text[start:end], start, own)))
        # Old C has no other kind of comment.
        return edited(text, edits) + f"\n/* {self.mark} */\n".encode()

    def body(self, real: bytes, offset: int, forms: list[Form]) -> bytes:
        def rounds_of(form: Form) -> set[int]:
            return {at for at, deal in enumerate(self.deals) if form in deal}

        def copy(when: str, edits: list[Any], is_real: bool) -> bytes:
            for form in asking:
                holds = self.when(rounds_of(form) if is_real else (), form["guard"])
                edits = edits + [(*at, text.replace(WHEN, holds)) for *at, text in form["edits"]]
            return b"if %s %s else " % (when.encode(), edited(real, edits, offset))

        asking = [form for form in forms if any(WHEN in text for *_, text in form["edits"])]
        others = [form for form in forms if form not in asking]
        copies = [copy(self.when(rounds_of(f), f["guard"]), f["edits"], False) for f in others]
        # Under a guard, other tests share the body and need the real copy, which then comes last.
        is_shared = any(form["guard"] for form in others)
        taken = [] if is_shared else map(rounds_of, others)
        copies.append(copy(self.when(set(range(len(self.deals))).difference(*taken)), [], True))
        if not is_shared:
            luck.shuffle(copies)
        return b"{ %s{ %s } }" % (b"".join(copies), self.switch["stop"].encode())
