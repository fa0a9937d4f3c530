"""The SQL fences of a Markdown file."""

import re

from markdown_it import MarkdownIt

from sqlpolicy.saved import script
from sqlpolicy.saved.document import Document
from sqlpolicy.saved.snippet import Snippet
from sqlpolicy.saved.style import Style
from sqlpolicy.text import Lines

_LANGUAGE = re.compile(r"[\s{.]*(sql|pgsql|psql|plpgsql|postgres|postgresql)(?![\w-])", re.I)
# Without indented code and HTML, a fence counts inside an admonition or a <details> too.
_PARSER = MarkdownIt("commonmark", {"html": False, "maxNesting": 100}).disable(["code", "inline"])


def read(data: bytes, style: Style) -> Document:
    document, lines = Document(), Lines(data)
    for token in _PARSER.parse(data.decode()):
        if token.type == "fence" and token.map and (language := _LANGUAGE.match(token.info)):
            content = token.content.encode().splitlines(keepends=True)
            fence = Snippet.joined(_line(lines, token.map[0] + 2 + index, each) for index, each in enumerate(content))
            document.add(script.read(fence, style, psql=language[1].lower() == "psql"))
    return document


def _line(lines: Lines, number: int, content: bytes) -> Snippet:
    """The parser takes a quote's or a list's margin off the front of a line, and leaves its end as it is."""
    start, end = lines.span(number)
    shift = end - len(content.rstrip(b"\n"))
    return Snippet(content, lambda offset: max(shift + offset, start))
