"""Turns the bytes of a file into text, and back. Nothing else in toolsync knows of encodings."""

import codecs
import json

from controller.model.errors import Location, refuse


def to_text(content: bytes, errors: str = "strict") -> str:
    """Return UTF-8, UTF-16 or UTF-32 as text, without its byte order mark. `errors` is as for `bytes.decode`."""
    return content.decode(json.detect_encoding(content), errors)


def decode(path: str, content: bytes) -> str:
    """Return a file's text with Unix line ends. Raises InvalidInput if it cannot be decoded."""
    try:
        return to_text(content).replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        refuse(Location(path, line), "this line is not UTF-8 text", "save the file as UTF-8")


def encode_like(content: bytes, text: str) -> bytes:
    """Return a text in the encoding of `content`, with a byte order mark if that has one."""
    encoding = json.detect_encoding(content)
    if content.startswith((codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)):
        # Left to itself, the codec would write this machine's byte order.
        return f"\ufeff{text}".encode(f"{encoding}-be")
    return text.encode(encoding)


def line_end_of(text: str) -> str:
    """Return the line end that most of a text's lines have."""
    return "\r\n" if 2 * text.count("\r\n") > text.count("\n") else "\n"


def rewrite(content: bytes, text: str) -> bytes:
    """Return `text`, which has Unix line ends, in the encoding and with the line ends of `content`."""
    return encode_like(content, text.replace("\n", line_end_of(to_text(content))))
