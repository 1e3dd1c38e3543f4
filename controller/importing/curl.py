"""Turns a curl command, as a browser or an API's documentation prints it, into an `api_call`.

A command may hold a credential anywhere, so no refusal quotes more of it than an option's name.
"""

import getopt
import re
from urllib.parse import quote

from controller.documents.variables import STAND_IN
from controller.importing.candidates import (
    Candidate,
    credential_variable,
    literal_request,
    operation_of,
    secrets_of,
    undescribed,
)
from controller.importing.operations import tool_name
from controller.importing.schemas import InputShape, parameter, parameter_name
from controller.importing.shells import curl_words
from controller.importing.spec import Refused
from controller.model.regex import regex
from controller.model.values import Definition
from controller.redaction.credentials import in_data
from controller.redaction.names import is_sensitive_name
from controller.tool_types.api_body import PLACEHOLDER
from controller.tool_types.api_lint import SYSTEM_VARIABLES

# Each option that is understood: its long name, with "=" if it takes a value, and its letter.
_SENT = {
    **{"url=": "", "request=": "X", "get": "G", "head": "I", "header=": "H", "user-agent=": "A", "referer=": "e"},
    **{"data=": "d", "data-raw=": "", "data-binary=": "", "data-ascii=": "", "data-urlencode=": "", "json=": ""},
    **{"url-query=": "", "user=": "u", "basic": "", "oauth2-bearer=": ""},
}
_DROPPED = {
    **{"silent": "s", "show-error": "S", "location": "L", "verbose": "v", "include": "i", "insecure": "k"},
    **{"fail": "f", "globoff": "g", "no-buffer": "N", "progress-bar": "#", "remote-name": "O", "ipv4": "4"},
    **{"output=": "o", "write-out=": "w", "dump-header=": "D", "cookie=": "b", "cookie-jar=": "c", "max-time=": "m"},
    **dict.fromkeys(("compressed", "fail-with-body", "no-progress-meter", "location-trusted", "path-as-is"), ""),
    **dict.fromkeys(("http1.1", "http2", "connect-timeout=", "retry=", "retry-delay=", "max-redirs="), ""),
}
_UPLOADS = {"form=": "F", "form-string=": "", "upload-file=": "T"}
_OPTIONS = {**_SENT, **_DROPPED, **_UPLOADS}
_LETTERS = "".join(letter + ":" * name.endswith("=") for name, letter in _OPTIONS.items() if letter)
_LONG = {f"-{letter}": f"--{name.rstrip('=')}" for name, letter in _OPTIONS.items() if letter}
_HEADER_OPTIONS = {
    "--user-agent": "User-Agent: ",
    "--referer": "Referer: ",
    "--oauth2-bearer": "Authorization: Bearer ",
}

_LABEL = regex(r"""([A-Za-z][\w-]*)["']?\s*[=:]\s*["']?(?:(?i:bearer|basic|token) )?\Z""")
# A caller may well be asked for these.
_CALLERS_OWN = regex(r"(?<![a-z])pin|passcode|session|signature", re.IGNORECASE)


def candidate(text: str, name: str | None = None) -> Candidate:
    """Return the command's tool, named by its method and path unless a name is given."""
    lost: list[str] = []
    try:
        fields = _with_parameters(_request(curl_words(text, lost), lost))
    except Refused as refusal:
        return Candidate(name or "curl", reason=str(refusal))
    # The name and the description are shown everywhere, so a credential in the path stays out of them.
    url = in_data(("url",), STAND_IN.sub("", fields["url"]), lambda _: "")
    path = "/" + url.partition("?")[0].split("://")[-1].partition("/")[2].replace("{{", "{").replace("}}", "}")
    fields = {"type": "api_call", "description": f"{fields['method']} {path}", **fields}
    name = name or tool_name(operation_of({}, fields["method"], path, {}))
    return Candidate(
        name, fields, list(dict.fromkeys(lost)), secrets_of(fields), warnings=[undescribed("its method and path")]
    )


def _with_parameters(fields: Definition) -> Definition:
    """Declare each placeholder that is not a system variable as a required text parameter."""
    labels: dict[str, str] = {}

    def declare(match: re.Match[str]) -> str:
        name = parameter_name(match["name"])
        if labels.setdefault(name, match["name"]) != match["name"]:
            raise Refused("two placeholders differ only in punctuation", "rename one")
        return "{{" + name + "}}"

    fields["url"] = PLACEHOLDER.sub(declare, fields["url"])
    for key, value in fields.get("headers", {}).items():
        fields["headers"][key] = PLACEHOLDER.sub(declare, value)
    if "requestBody" in fields:
        fields["requestBody"] = PLACEHOLDER.sub(declare, fields["requestBody"])
    asked = [
        parameter(name, InputShape("text"), label) for name, label in labels.items() if name not in SYSTEM_VARIABLES
    ]
    return {**fields, "llmParameters": asked} if asked else fields


def _options(words: list[str]) -> list[tuple[str, str]]:
    """Return the options in order, by their long names. Unlike argparse, getopt takes a value that starts with -."""
    try:
        options, urls = getopt.gnu_getopt(words, _LETTERS, list(_OPTIONS))
    except getopt.GetoptError as error:
        shown = "-" * min(len(error.opt), 2) + error.opt if re.fullmatch(r"\w|[a-z-]{2,24}", error.opt) else "given"
        if f"{_LONG.get(shown, shown)[2:]}=" in _OPTIONS:
            raise Refused(f"the option {shown} has no value", "copy the whole command") from None
        raise Refused(f"the option {shown} is not known", "remove it, if the request works without it") from None
    return [(_LONG.get(option, option), value) for option, value in options] + [("--url", url) for url in urls]


def _request(words: list[str], lost: list[str]) -> Definition:
    options = _options(words)
    given = dict(options)
    headers: list[tuple[str, str]] = []
    query: list[str] = []
    body = ""
    for option, value in options:
        if f"{option[2:]}=" in _UPLOADS:
            cause = "-F (--form) sends a multipart body" if "form" in option else "-T (--upload-file) sends a file"
            raise Refused(cause, "send JSON or a form with -d, if the API takes one")
        if option[2:] in _DROPPED or f"{option[2:]}=" in _DROPPED:
            lost.append("cookies" if "cookie" in option else f"the option {option}")
        elif option == "--header" or option in _HEADER_OPTIONS:
            headers += _header(_HEADER_OPTIONS.get(option, "") + value)
        elif option == "--url-query":
            query.append(value[1:] if value.startswith("+") else _data(option, value))
        elif option == "--json" or option.startswith("--data"):
            body += ("&" if body and option != "--json" else "") + _data(option, value)

    urls = [value for option, value in options if option == "--url"]
    if len(urls) != 1:
        cause = "the command has more than one URL, or a value that lacks its quotes" if urls else "there is no URL"
        raise Refused(cause, "give one curl command with one URL")
    url = urls[0].partition("#")[0]
    if "://" not in url and not url.startswith(("{{", "$")):
        url = f"http://{url}"
    has_data = any(option == "--json" or option.startswith("--data") for option in given)
    if "--get" in given:
        query, body, has_data = [*query, body], "", False
    if any(query):
        url = url.rstrip("?&")
        url += ("&" if "?" in url else "?") + "&".join(filter(None, query))
    method = given.get("--request") or ("HEAD" if "--head" in given else "POST" if has_data else "GET")

    implied = {"Content-Type": "application/x-www-form-urlencoded"} if body else {}
    if "--json" in given:
        implied = {"Content-Type": "application/json", "Accept": "application/json"}
    named = {key.lower(): value for key, value in headers}
    if named.get("content-type", "").lower().startswith("multipart/"):
        raise Refused("the body is multipart", "send JSON or a form with -d, if the API takes one")
    headers += [pair for pair in implied.items() if pair[0].lower() not in named]
    headers = [(key, _without_credentials(value, url, key)) for key, value in headers]
    url, body = _without_credentials(url, url), _without_credentials(body, url)
    fields = literal_request(method, url, headers, lost, user=given.get("--user"))
    return {**fields, "requestBody": body} if body else fields


def _without_credentials(text: str, url: str, header: str | None = None) -> str:
    """Put a variable in place of each placeholder that stands for a credential, by its own name or by its key's."""

    def replace(match: re.Match[str]) -> str:
        label = _LABEL.search(text[max(0, match.start() - 80) : match.start()])
        names = (match["name"], header or (label[1] if label else ""))
        is_credential = any(is_sensitive_name(each) and (header or not _CALLERS_OWN.search(each)) for each in names)
        if match["name"] in SYSTEM_VARIABLES or not is_credential:
            return match[0]
        return credential_variable(url, parameter_name(match["name"]))

    return PLACEHOLDER.sub(replace, text)


def _header(text: str) -> list[tuple[str, str]]:
    """Read a header as curl does: `Name:` sends none, and `Name;` an empty one."""
    if text.startswith("@"):
        raise Refused("--header reads a file (@file)", "give each header with its own -H")
    match = re.fullmatch(r"\s*+([\w!#$%&'*+.^`|~-]++)\s*+(?::(.*)|;)", text.rstrip(), re.ASCII)
    if not match:
        raise Refused("a header is not of the form 'Name: value', on one line", "mend it")
    return [] if match[2] == "" else [(match[1], (match[2] or "").strip())]


def _data(option: str, value: str) -> str:
    encodes = option in ("--data-urlencode", "--url-query")
    if ("@" in value and "=" not in value) if encodes else (value.startswith("@") and option != "--data-raw"):
        raise Refused(f"{option} reads a file (@file)", "put the file's text in the command")
    if not encodes:
        return value
    key, _, content = value.partition("=") if "=" in value else ("", "", value)
    encoded = re.sub(rf"{PLACEHOLDER.pattern}|.", lambda m: m[0] if m["name"] else quote(m[0], ""), content, flags=re.S)
    return f"{key}={encoded}" if key else encoded
