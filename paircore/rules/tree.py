"""A parsed rule."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

Scope = Literal["text", "title", "abstract", "assignee", "code", "main code"]
CODE_SCOPES = ("code", "main code")


@dataclass(frozen=True, slots=True)
class Term:
    """A word, a phrase or a code, and where it is looked for."""

    text: str
    scope: Scope = "text"


@dataclass(frozen=True, slots=True)
class And:
    """Holds where all of its parts do."""

    parts: tuple["Node", ...]


@dataclass(frozen=True, slots=True)
class Or:
    """Holds where any of its parts does."""

    parts: tuple["Node", ...]


@dataclass(frozen=True, slots=True)
class Not:
    """Holds where its part does not."""

    part: "Node"


class Gap(NamedTuple):
    """How many words or Chinese characters may lie between two terms, and whether their order counts."""

    most: int
    is_ordered: bool


@dataclass(frozen=True, slots=True)
class Near:
    """Holds where each part is near the next, in one field. The parts hold neither `And` nor `Not`."""

    parts: tuple["Node", ...]
    gaps: tuple[Gap, ...]


Node: TypeAlias = Term | And | Or | Not | Near


def terms(node: Node, *, negated: bool = False) -> Iterator[Term]:
    """The terms that count for the rule or, if `negated`, against it."""
    if isinstance(node, Not):
        yield from terms(node.part, negated=not negated)
    elif not isinstance(node, Term):
        for part in node.parts:
            yield from terms(part, negated=negated)
    elif not negated:
        yield node


def exclusions(node: Node) -> Iterator[Node]:
    """What stands after each outermost NOT."""
    if isinstance(node, Not):
        yield node.part
    elif isinstance(node, And | Or):
        for part in node.parts:
            yield from exclusions(part)
