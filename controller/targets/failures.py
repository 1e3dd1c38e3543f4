"""Words an error afresh. Its own message may hold an id, an address or whatever the vendor said."""

import re

from controller.model.errors import Unauthorized, UnexpectedAnswer

CHECK_KORE_ADDRESS = "check 'projectId', and the path in KORE_BASE_URL"
_STATUS = re.compile(r"[A-Z]+ \S+ answered (\d{3})")
# These name a place in an answer, never what it holds.
_SHAPE_FAULT = re.compile(r"(?![A-Z]+ /)(.+); run `toolsync doctor`")
_PHRASES = {
    "cannot connect": "cannot connect; check the network, the proxy and the base URL",
    "no answer within": "no answer in time",
    "no whole answer": "the connection closed before the answer",
    "not a JSON object": "the answer is not a JSON object; check the base URL",
    "the import ended as": "the platform ended the import as failed",
    "the export ended as": "the platform ended the export as failed",
    "downloading the export": "the export could not be downloaded",
    "not a readable zip": "the export is not a readable zip archive",
    "gave only part": "the platform gave only part of the list, and toolsync will not act on a part",
    "do not add up": "the pages do not add up to the list's total",
    "does not hold what was sent": "the platform accepted the write, but does not hold what was sent",
}


def public_cause(error: Exception) -> str:
    message = str(error)
    if isinstance(error, Unauthorized):
        return "the platform refused the key (401); check that it is whole and not revoked"
    if answered := _STATUS.match(message):
        remedy = f"; {CHECK_KORE_ADDRESS}" if message.endswith(CHECK_KORE_ADDRESS) else ""
        return f"the platform answered {answered[1]}{remedy}"
    if isinstance(error, UnexpectedAnswer) and (fault := _SHAPE_FAULT.fullmatch(message)):
        return fault[1]
    known = (phrase for sign, phrase in _PHRASES.items() if sign in message)
    return next(known, f"no usable answer ({type(error).__name__})")
