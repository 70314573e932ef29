"""A checksum inside a picture or a page, which shows that triadyn wrote the file and that nobody has changed it.

It travels with the file, so a folder can be copied, renamed or committed.
"""

import hashlib
import struct
import zlib

_PNG_SIGNATURE = b"\x89PNG"
_PNG_HEADER = 33
"""The bytes of the signature and of the chunk that must come first."""
_PAGE_SEAL = b" Written by triadyn, which replaces this file only while it is unchanged. SHA-256 "
_COMMENTS = {b"\\documentclass": (b"%", b""), b"% ": (b"%", b""), b"#!": (b"#", b"")}


def checksum(content: bytes) -> str:
    """Of text, whichever line ends git has given it."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()


def sealed(content: bytes) -> bytes:
    """A PNG gets a text chunk; Markdown, HTML, LaTeX and scripts get a comment."""
    if content.startswith(_PNG_SIGNATURE):
        return content[:_PNG_HEADER] + _png_seal(content) + content[_PNG_HEADER:]
    opening, closing = next(
        (marks for start, marks in _COMMENTS.items() if content.startswith(start)), (b"<!--", b" -->")
    )
    return content + b"\n" + opening + _PAGE_SEAL + checksum(content).encode() + closing + b"\n"


def is_intact(content: bytes) -> bool:
    if content.startswith(_PNG_SIGNATURE):
        return content == sealed(content[:_PNG_HEADER] + content[_PNG_HEADER + len(_png_seal(b"")) :])
    content = content.replace(b"\r\n", b"\n")
    return content == sealed(content.rpartition(_PAGE_SEAL)[0].rpartition(b"\n")[0])


def has_seal(content: bytes) -> bool:
    """Whether intact or broken. Files of release 0.1.0 have none."""
    return _PAGE_SEAL.strip() in content or b"tEXttriadyn\0" in content


def _png_seal(content: bytes) -> bytes:
    text = b"triadyn\0" + hashlib.sha256(content).hexdigest().encode()
    return struct.pack(">I", len(text)) + b"tEXt" + text + struct.pack(">I", zlib.crc32(b"tEXt" + text))
