"""Keeps the password of a database's address out of error messages.

An address may be mistyped, or in a form that this program does not read. So nothing here looks for the password:
the parts that are known to be harmless are shown, and the rest is hidden.
"""

import os
import re
from collections.abc import Iterator, Sequence
from urllib.parse import unquote

_HIDDEN = "***"
_HOST_AND_PATH = r"(?:[\w.%-]*|\[[\da-f:]+\])(?::\d{1,5})?(?:/[\w./%-]*)?"
_URL = re.compile(
    rf"(?P<scheme>[a-z][\w+:]*://)(?:(?P<user>[\w.%-]*)(?P<password>[:@].*)?@)?"
    rf"(?P<place>{_HOST_AND_PATH})(?:\?(?P<options>[^@]*))?",
    re.I | re.S,
)
_HARMLESS_OPTIONS = re.compile(
    r"(?:(?:host|hostaddr|port|dbname|database|user|uid|server|sslmode|ssl_mode|ssl_ca"
    r"|unix_socket|connect_timeout|api-version)"
    r"\s*=\s*[\w./,-]*(?:[\s&;]+|\Z))*",
    re.I,
)
_OWN_WORDS = frozenset(
    "postgres postgresql mysql mariadb sqlite http https password database server host port user address".split()
)
"""Messages use these words themselves. Hiding one would tell the reader that it is the password."""
_SHORTEST_WORD = 4
"""A shorter word is hidden only together with the text around it, because any message has such words."""
_WORD = re.compile(r"[^\W_]+")
_SEPARATOR = re.compile(r"[:@=;]")
_PLAIN_PAIR = re.compile(r"(?:python:)?[\w./\\-]+:[\w.\\-][\w./\\-]*|[\w./-]+@\{[\w. ]+\}|[\w.-]+@[\w.%-]+")
"""Matches `python:module:function`, `C:\\folder`, `HEAD@{1}` and `user@host`, which have no place for a password."""
_CREDENTIAL_NAME = r"(?:pass|pwd|secret|token|key)"
_SURELY_AN_ADDRESS = re.compile(rf":/|[:/]\S*@|:.*:.*:|{_CREDENTIAL_NAME}\w*\s*=|=.*;.*=", re.I | re.S)
_CREDENTIAL_OPTION = re.compile(rf"--?[\w-]*{_CREDENTIAL_NAME}(?:word|wd)?", re.I)


def without_address(message: str, address: str) -> str:
    """Hide what a message repeats of an address, but for its harmless parts. A driver may repeat any fragment."""
    message = _without_whole(message, address)
    secret = " ".join(_split(address)[1])
    words = set(_WORD.findall(f"{secret} {unquote(secret)}".lower())) - _OWN_WORDS
    for word in sorted(words, key=len, reverse=True):
        if len(word) >= _SHORTEST_WORD:
            message = re.sub(re.escape(word), _HIDDEN, message, flags=re.I)
    return message


def without_arguments(message: str, arguments: Sequence[str]) -> str:
    """Hide what a message repeats of each command-line argument that could hold a password."""
    for option, value in _values(arguments):
        if _CREDENTIAL_OPTION.fullmatch(option):
            message = _without_whole(message, value)
        elif not _SEPARATOR.search(value) or _PLAIN_PAIR.fullmatch(value) or os.path.lexists(value):
            continue
        elif _SURELY_AN_ADDRESS.search(value):
            message = without_address(message, value)
        else:
            message = _without_whole(message, value)
    return message


def option_names(arguments: Sequence[str]) -> str:
    """List arguments that were not understood, without their values: `-pabc --key=abc abc` is `-p --key ***`."""
    names = (re.match(r"--[a-z][a-z-]*(?==|\Z)|-[A-Za-z]", argument) for argument in arguments)
    return " ".join(name[0] if name else _HIDDEN for name in names)


def _values(arguments: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yield each value with the argument before it. `--name=value` counts as two arguments."""
    previous = ""
    for argument in arguments:
        name, equals, value = argument.partition("=")
        yield (name, value) if name.startswith("--") and equals else (previous, argument)
        previous = argument


def _split(address: str) -> tuple[str, list[str]]:
    """Return the address as it may be shown, and the parts that were left out of it."""
    url = _URL.fullmatch(address)
    if not url:
        return _split_options(address)
    shown = url["scheme"]
    hidden = []
    if "=" in (url["password"] or "").partition("?")[2]:
        # The last @ may lie in an option's value, and then what looks like the host is the end of a password.
        return shown + _HIDDEN, [address[url.start("password") :]]
    if url["password"]:
        shown += f"{url['user']}:{_HIDDEN}@"
        hidden.append(url["password"])
    elif url["user"]:
        shown += f"{url['user']}@"
    shown += url["place"]
    if url["options"]:
        shown_options, hidden_options = _split_options(url["options"])
        shown += f"?{shown_options}"
        hidden += hidden_options
    return shown, hidden


def _split_options(options: str) -> tuple[str, list[str]]:
    """Like `_split`, for `name=value` pairs. Everything from the first unknown name on is hidden."""
    harmless = _HARMLESS_OPTIONS.match(options)
    end = harmless.end() if harmless else 0
    return (options, []) if end == len(options) else (options[:end] + _HIDDEN, [options[end:]])


def _without_whole(message: str, address: str) -> str:
    """Replace each repetition of the whole address, also one that was quoted or tidied as a file's path."""
    shown, hidden = _split(address)
    if not hidden or not _WORD.search(address):
        return message
    spellings = {address, unquote(address), repr(address)[1:-1], os.path.normpath(address), address.replace("//", "/")}
    pattern = "|".join(map(re.escape, sorted(spellings, key=len, reverse=True)))
    return re.sub(rf"(?<!\w)(?:{pattern})(?!\w)", lambda _: shown, message)
