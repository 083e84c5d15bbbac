"""Read the URLs and folders that packages come from."""

from __future__ import annotations

import re
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from mlcompat.support.errors import UsageError
from mlcompat.support.secrets import remember_secrets

_PARTS = re.compile(r"(?P<scheme>[^/]*://)(?:(?P<login>[^/?#]*)@)?(?P<host>[^/?#]*)(?P<rest>.*)", re.S)
_HOST = re.compile(r"([\w.-]+|\[[\da-fA-F:]+\])(:\d{0,5})?")


def local_path(location: str) -> Path | None:
    """The file or folder that a location names, or None for one on the network."""
    if location.startswith("file:"):
        return Path(unquote(urlsplit(location).path))
    return None if "://" in location else Path(location)


def checked_url(url: str) -> str:
    """The URL in a form that uv and Python read alike. Its secrets are masked from now on."""
    remember_secrets(url)
    parts = _PARTS.fullmatch(url)
    if not parts or "file:" in parts["scheme"]:
        return url
    # Such a URL can be read in two ways, and the wrong one would send the password to a stranger.
    is_full_host = "." in parts["host"] or parts["host"].startswith("localhost")
    is_ambiguous = not is_full_host and re.search(r"@(localhost|[\w.-]+\.[\w:]+)/", parts["rest"])
    if is_ambiguous or not _HOST.fullmatch(parts["host"]):
        raise UsageError(
            "A URL of an index or a package has no valid host. It is not shown, as it may hold a password. "
            "In a user name or password, write / as %2F, # as %23, ? as %3F and a space as %20."
        )
    if not parts["login"]:
        return url
    login = ":".join(quote(unquote(part), safe="") for part in parts["login"].split(":", 1))
    return f"{parts['scheme']}{login}@{parts['host']}{parts['rest']}"


def without_login(url: str) -> str:
    """What names the same place after its password has changed."""
    return re.sub(r"(?<=://)[^/?#]*@", "", url, count=1)


def split_urls(text: str) -> list[str]:
    """The locations in a setting that lists them with spaces between. A password may hold spaces too."""
    return re.findall(r"\S*://[^/\s]*(?: +[^/\s]+)*@\S+|\S+", text)


def as_url(location: str, base: Path | None = None) -> str:
    """A checked URL for a URL or a path. A relative path starts from `base`, or the working folder."""
    if "://" in location:
        return checked_url(location)
    remember_secrets(location)
    path = local_path(location) or Path()
    return ((base or Path()) / path.expanduser()).resolve().as_uri()
