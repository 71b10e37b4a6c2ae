"""Short names for URLs and narrow columns."""

import re


def slugify(text: str) -> str:
    """Return `text` as lower-case ASCII words joined by hyphens."""
    return "-".join(re.findall(r"[a-z0-9]+", text.lower()))
