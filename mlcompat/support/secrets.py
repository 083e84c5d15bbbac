"""Keep passwords and tokens out of all that is shown or stored.

A secret is masked by its place in a URL. One that was seen in the user's input is also masked by its value,
since a pattern cannot tell where a password with spaces ends, and programs print secrets without their URL.
"""

from __future__ import annotations

import base64
import json
import os
import re
import sys
from urllib.parse import quote, unquote

MASK = "***"
#: A shorter value is masked only inside its URL. On its own it could be any word or number.
_SHORTEST_SECRET = 6
#: A user name or a parameter of this length is taken for a token.
_SHORTEST_TOKEN = 16

_SECRET_NAME = r"[\w.-]{0,40}(?:token|sig|key|secret|pass|pwd|auth|credential|jwt)[\w.-]{0,40}"
_SECRET_PARAMETER = re.compile(rf"([?&]{_SECRET_NAME}=)[^&#\s'\"`<>)\\]+", re.I)
_SECRET_VARIABLE = re.compile(r"(TOKEN|PASSWORD|SECRET|API_KEY|ACCESS_KEY)$")
_URL = re.compile(r"(?<=://)(?:(?!://)\S)+")
_FULL_HOST = r"(?:localhost|(?:[\w-]+\.)+[a-zA-Z]+|\d+(?:\.\d+){3}|\[[\da-fA-F:]+\])(?::\d+)?(?=[/?#\s]|$)"
_ANY_HOST = r"[\w.-]+(?::\d+)?(?=[/?#]|$)"

#: Each known spelling of a secret, and what is shown in its place.
_known: dict[str, str] = {}


def without_secrets(text: str) -> str:
    """The text with each password and token replaced by `***`."""
    # Longest first, because one secret may hold another.
    for secret in sorted(_known.copy(), key=len, reverse=True):
        text = text.replace(secret, _known[secret])
    text = _URL.sub(_without_login, text)
    return _SECRET_PARAMETER.sub(rf"\1{MASK}", text)


def remember_secrets(text: str) -> None:
    """From now on, mask the secrets of the URLs in `text`, which is one argument or one setting."""
    # A URL that lacks its scheme is refused, and the refusal quotes it.
    if "://" not in text and (bare := re.match(rf"(?:--[\w-]+=)?[^/:\s]+:(.+)@{_FULL_HOST}", text)):
        remember_value(bare[1])
    for address in re.split(r"(?:[\s,]+[\w.+=-]*|^.*?)://", text)[1:]:
        login = _login_of(address)
        if login:
            _remember_login(login)
        query = re.search(r"\?([^#\s]+)", address[len(login) :])
        if query:
            _remember_query(query[1])


def remember_value(secret: str) -> None:
    """From now on, mask this password or token wherever it stands."""
    if len(secret) >= _SHORTEST_SECRET:
        _known.update(dict.fromkeys(_spellings(secret), MASK))


def _login_of(address: str) -> str:
    """The user name and password of what follows `://`, even where they are not percent-encoded."""
    if address.startswith("/") or re.match(_FULL_HOST, address):
        return ""
    # A password may hold an `@`, and so may a path, as in `repo@v1.2`. The one before a host counts.
    if found := re.match(rf"(.+)@{_FULL_HOST}", address, re.S):
        return found[1]
    login, _, host = address.partition("/")[0].rpartition("@")
    if ":" not in login and re.match(_ANY_HOST, host):
        return login
    return address.rpartition("@")[0]


def _without_login(url: re.Match[str]) -> str:
    login = _login_of(url[0])
    # `git` is everybody's user name over SSH, and a command that is shown needs it.
    if login in ("", "git"):
        return url[0]
    return MASK + url[0][len(login) :]


def _remember_login(login: str) -> None:
    if login == "git":
        return
    _known.update({f"//{spelling}@": f"//{MASK}@" for spelling in _spellings(login)})
    user, _, password = login.partition(":")
    remember_value(password)
    if password:
        remember_value(login)
    if not password or len(user) >= _SHORTEST_TOKEN:
        remember_value(user)
    header = f"{unquote(user)}:{unquote(password)}".encode(errors="replace")
    remember_value(base64.b64encode(header).decode())


def _remember_query(query: str) -> None:
    _known.update({f"?{spelling}": f"?{MASK}" for spelling in _spellings(query) if len(spelling) > 2})
    for parameter in query.split("&"):
        name, _, value = parameter.partition("=")
        if re.fullmatch(_SECRET_NAME, name, re.I) or len(value) >= _SHORTEST_TOKEN:
            remember_value(value)


def _spellings(secret: str) -> set[str]:
    """As it was typed, and as URLs, JSON, Python and the shell write it."""
    plain = unquote(secret)
    spellings = {secret, plain, quote(plain, safe="", errors="replace"), secret.replace(" ", "%20")}
    for text in (secret, plain):
        spellings |= {json.dumps(text)[1:-1], repr(text)[1:-1], text.replace("'", "'\"'\"'")}
    return spellings


def _remember_what_the_process_was_given() -> None:
    for text in (*sys.argv, *os.environ.values()):
        remember_secrets(text)
    for name, value in os.environ.items():
        # Short values are often switches, such as USE_TOKEN=enabled.
        if _SECRET_VARIABLE.search(name) and len(value) >= _SHORTEST_TOKEN:
            remember_value(value)


_remember_what_the_process_was_given()
