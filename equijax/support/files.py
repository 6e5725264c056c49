"""Paths that users give, and writing to them: every file appears whole, and none of theirs is replaced."""

import itertools
import os
import secrets
import struct
import zlib
from pathlib import Path

from equijax.errors import InputError

_PNG, _GIF, _PDF = b"\x89PNG", b"GIF8", b"%PDF"


def expand_home(path: str | os.PathLike[str]) -> Path:
    """The path with a leading `~` or `~user` replaced by that home folder."""
    try:
        return Path(path).expanduser()
    except RuntimeError:
        raise InputError(f"{path} starts with a home folder that does not exist. Write the path in full.") from None


def write_atomically(path: Path, content: bytes) -> None:
    """Create or replace a file in one step, so that a kill or a full disk leaves no part of one."""
    partial = path.with_name(f".equijax-{secrets.token_hex(8)}.partial")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_output(path: Path, content: bytes) -> None:
    """Write a file that a user asked for. It replaces nothing but an unedited picture from `write_picture`."""
    require_free(path)
    try:
        write_atomically(path, content)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Make room, or choose another folder.") from None


def write_picture(path: Path, picture: bytes) -> None:
    """Write a PNG, GIF, PDF or SVG, with a comment by which a later command knows that it may draw over it."""
    write_output(path, _signed(picture))


def require_free(path: Path) -> None:
    """Refuse a path that `write_output` would refuse. Call it before long work."""
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {path.parent}. Create it, or choose another.")
    if _is_taken(path):
        raise InputError(f"{path} exists, and would be lost. Choose a new file, or remove this one.")


def first_free(default: Path) -> Path:
    """A default name, or if that is taken, the same name with a number."""
    numbered = (default.with_stem(f"{default.stem}-{number}") for number in itertools.count(2))
    return next(path for path in itertools.chain([default], numbered) if not _is_taken(path))


def _is_taken(path: Path) -> bool:
    return os.path.lexists(path) and not _is_our_picture(path)


def _is_our_picture(path: Path) -> bool:
    if path.suffix.lower() not in (".png", ".gif", ".pdf", ".svg") or path.is_symlink() or not path.is_file():
        return False
    content = path.read_bytes()
    end = _end_marker(content)
    start = end - len(_comment(content))
    return start > 0 and _signed(content[:start] + content[end:]) == content


def _signed(picture: bytes) -> bytes:
    end = _end_marker(picture)
    return picture[:end] + _comment(picture) + picture[end:]


def _end_marker(picture: bytes) -> int:
    """Where a PNG's IEND chunk, a GIF's trailer, a PDF's last keyword or an SVG's closing tag starts."""
    if picture.startswith((_PNG, _GIF)):
        return len(picture) - (12 if picture.startswith(_PNG) else 1)
    return picture.rfind(b"startxref" if picture.startswith(_PDF) else b"</svg>")


def _comment(picture: bytes) -> bytes:
    """A comment in the picture's format. Image editors keep comments, so it holds the picture's checksum."""
    text = b"Drawn by equijax, CRC-32 %08x" % zlib.crc32(picture)
    if picture.startswith(_GIF):
        return b"\x21\xfe" + bytes([len(text)]) + text + b"\0"
    if not picture.startswith(_PNG):
        return (b"%% %s\n" if picture.startswith(_PDF) else b"<!-- %s -->\n") % text
    chunk = b"tEXtComment\0" + text
    return struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
