"""Short names for URLs and narrow columns."""

import re


def slugify(text: str) -> str:
    """Return `text` as lower-case ASCII words joined by hyphens."""
    return "-".join(re.findall(r"[a-z0-9]+", text.lower()))


def truncate(text: str, width: int) -> str:
    """Shorten `text` to at most `width` characters, marking the cut with "..."."""
    if width < 3:
        raise ValueError(f"width must be at least 3: {width}")
    if len(text) <= width:
        return text
    return text[: width - 3] + "..."
