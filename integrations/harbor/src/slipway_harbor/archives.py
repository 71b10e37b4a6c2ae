"""Folders as tar archives, the form in which the service moves them."""

import io
import tarfile
from collections.abc import Iterable
from pathlib import Path


def pack(entries: Iterable[tuple[Path, str]]) -> bytes:
    """Each entry is a file or a folder, with its name in the archive."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=tarfile.GNU_FORMAT) as archive:
        for path, name in entries:
            archive.add(path, arcname=name)
    return buffer.getvalue()


def unpack(content: bytes, folder: Path) -> None:
    """An agent made these files, so devices, and links that lead out, are dropped."""
    folder.mkdir(parents=True, exist_ok=True)
    with tarfile.open(fileobj=io.BytesIO(content)) as archive:
        archive.extractall(folder, filter=_if_safe)


def _if_safe(member: tarfile.TarInfo, folder: str) -> tarfile.TarInfo | None:
    try:
        return tarfile.data_filter(member, folder)
    except tarfile.FilterError:
        return None
