"""A text without the HTML or XML that a database left in it."""

import re
from html.entities import html5
from html.parser import HTMLParser

# fmt: off
_INLINE = frozenset((
    "a", "abbr", "b", "bdi", "big", "bold", "cite", "code", "del", "em", "font", "highlight", "hl", "i",
    "inf", "ins", "italic", "kbd", "mark", "mi", "mn", "mo", "mrow", "msub", "msubsup", "msup", "nobr", "o",
    "q", "s", "sb", "sc", "small", "smallcaps", "sp", "span", "strike", "strong", "sub", "subscript", "sup",
    "superscript", "tt", "u", "var", "wbr",
))
"""Any other tag parts words."""
_UNMISTAKABLE = frozenset((
    "blockquote", "body", "br", "dd", "div", "dl", "dt", "em", "font", "h1", "h2", "h3", "h4", "hr", "html",
    "img", "li", "meta", "ol", "p", "span", "strong", "sub", "sup", "table", "tbody", "td", "th", "tr", "ul",
    "wbr",
))
"""Tags even where no end tag follows, unlike `<b>` or `<EOS>`."""
# fmt: on
_HIDDEN = ("script", "style")

_NAME = r"[A-Za-z][A-Za-z0-9:_.-]*+"
_VALUE = r"""(?:"[^"<]*+"|'[^'<]*+'|[^\s"'<>=]++)"""
_END_TAG = re.compile(rf"</({_NAME})\s*+>")
_ENTITY = r"&(?P<entity>#[0-9]{1,7};|#[xX][0-9a-fA-F]{1,6};|[A-Za-z][A-Za-z0-9]{1,31};)"
_CANDIDATE = re.compile(
    rf"<(?P<name>{_NAME})(?P<attributes>(?:\s++{_NAME}(?:\s*+=\s*+{_VALUE})?+)*+)\s*+(?P<empty>/?)>"
    rf"|</{_NAME}\s*+>"
    r"|<!\[CDATA\[(?P<literal>(?:(?!<!\[CDATA\[).)*?)\]\]>"
    r"|(?P<comment><!--(?:(?!<!--).)*?-->|<!(?i:doctype)[^<>]*+>|<\?[A-Za-z][^<>]*[?/]>)"
    rf"|{_ENTITY}|[<&]",
    re.DOTALL,
)
_QUOTED_VALUE = re.compile(r"""=\s*["']""")
_ATTRIBUTES = re.compile(rf"(?:\s++(?:{_NAME}\s*+=\s*+{_VALUE}|nowrap|border|noshade))*+", re.IGNORECASE)
_PUBLICATION_NUMBER = re.compile(
    r"[(（][A-Z]{2,4}(?:\d[-/]?){6,}+(?: ?[A-Z]\d?)?[)）]\s*+(?=\S)|\([A-Z]{2}\d{4}[A-Z]{2}\d{5}\)\s*+(?=\S)"
)
_PASSES = 3
"""Exports escape their markup, some of them twice: `CO&lt;sub&gt;2`."""


def strip_markup(text: str) -> str:
    """Drop tags and a leading publication number in brackets, and decode entities.

    Anything else stays as it is, such as `a<b`, `R&D` or `<SEQ ID NO:1>`.
    """
    for _ in range(_PASSES):
        if not (("<" in text and ">" in text) or ("&" in text and ";" in text)):
            break
        text, before = _without_tags(text), text
        if text == before:
            break
    number = _PUBLICATION_NUMBER.match(text)
    return text[number.end() :] if number else text


def _without_tags(text: str) -> str:
    closed = {name.lower() for name in _END_TAG.findall(text)}
    has_markup = False

    def escaped_unless_markup(match: re.Match[str]) -> str:
        """A parser would take the `<b and c>` of `a<b and c>d` for a tag."""
        nonlocal has_markup
        if not _is_markup(match, closed):
            return _escaped(match[0])
        has_markup = True
        if match["literal"] is not None:
            return _escaped(match["literal"])
        return "" if match["comment"] else match[0]

    html = _CANDIDATE.sub(escaped_unless_markup, text)
    if not has_markup:
        return text
    parser = _TextParser()
    parser.feed(html)
    parser.close()
    return " ".join(filter(None, ("".join(block).strip() for block in parser.blocks)))


def _escaped(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;")


def _is_markup(match: re.Match[str], closed: set[str]) -> bool:
    if entity := match["entity"]:
        return entity.startswith("#") or entity in html5
    if not match["name"]:
        return len(match[0]) > 1
    if _QUOTED_VALUE.search(match["attributes"]):
        return True
    name = match["name"].lower()
    is_tag_name = match["empty"] or name in closed or name in _UNMISTAKABLE
    return bool(is_tag_name and _ATTRIBUTES.fullmatch(match["attributes"]))


class _TextParser(HTMLParser):
    """Collects the text of each block."""

    def __init__(self) -> None:
        super().__init__()
        self.blocks: list[list[str]] = [[]]
        self._is_hidden = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.handle_endtag(tag)
        self._is_hidden = tag in _HIDDEN

    def handle_endtag(self, tag: str) -> None:
        self._is_hidden = False
        if tag.rpartition(":")[2] not in _INLINE:
            self.blocks.append([])

    def handle_data(self, data: str) -> None:
        if not self._is_hidden:
            self.blocks[-1].append(data)
