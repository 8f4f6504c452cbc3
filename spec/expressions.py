"""Sizes and conditions from text, in Python's syntax. The text is parsed and never evaluated.

>>> parse_size("(n - 3)//2 + 1", lambda name: Size.of(Var(name)))
(n + 1)//2 - 1
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import reduce
from typing import NamedTuple, TypeAlias

from weaves.spec import conditions
from weaves.spec.conditions import FALSE, TRUE, Condition
from weaves.spec.errors import BadInput, BadText
from weaves.spec.sizes import Size, Var, ceiling, maximum, minimum, product

MAX_TEXT = 10_000
MAX_NESTING = 40
MAX_EXPONENT = 128

Lookup: TypeAlias = Callable[[str], Size]
_TOKEN = re.compile(
    r"\s*(?:(?P<number>[0-9][0-9_]*)|(?P<name>[^\W\d][\w\u0300-\u036f]*)"
    r"|(?P<mark>\.\.\.|->|//|\*\*|[<>=!]=|\S))"
)
_SPELLINGS = {"→": "->", "…": "...", "≤": "<=", "≥": ">=", "≠": "!=", "−": "-", "×": "*"}
_COMPARISONS: dict[str, Callable[[Size, Size], Condition]] = {
    "<": lambda a, b: conditions.at_most(a + 1, b),
    "<=": conditions.at_most,
    ">": lambda a, b: conditions.at_least(a, b + 1),
    ">=": conditions.at_least,
    "==": conditions.equal,
    "!=": conditions.unequal,
}
_HINTS = {
    "/": "sizes are integers: write `//`",
    "=": "write `==` to compare",
    ".": "sizes are integers",
    "&": "write `and`",
    "|": "write `or`",
    "^": "write `**` for a power",
}
_CALLS = ("min", "max", "abs", "ceildiv")
_WORDS = ("and", "or", "not", "in")


def normal_name(name: str) -> str:
    """A name as Python itself would read it, so that keywords and patterns agree."""
    return unicodedata.normalize("NFKC", name)


class Token(NamedTuple):
    kind: str
    text: str
    start: int
    end: int


class Reader:
    """A recursive-descent reader of expressions, which patterns extend."""

    def __init__(self, text: str, lookup: Lookup) -> None:
        if not isinstance(text, str):
            raise BadInput(f"expected text, not {type(text).__name__}")
        if len(text) > MAX_TEXT:
            raise BadText(f"this text is longer than {MAX_TEXT} characters", text, MAX_TEXT)
        self.text, self.lookup = text, lookup
        self.tokens = [*_tokens(text), Token("end", "", len(text), len(text))]
        self.position = self.depth = 0

    @property
    def next(self) -> Token:
        return self.tokens[self.position]

    def take(self, *texts: str) -> str:
        """Step over the next token if it is one of `texts`, and give it; else give ''."""
        if self.next.text not in texts:
            return ""
        self.position += 1
        return self.tokens[self.position - 1].text

    def expect(self, text: str) -> None:
        if not self.take(text):
            raise self.unexpected(f"`{text}`")

    def finish(self) -> None:
        if self.next.kind != "end":
            raise self.unexpected("the end")

    def unexpected(self, wanted: str) -> BadText:
        token = self.next
        found = "the end" if token.kind == "end" else f"`{token.text}`"
        hint = f" ({_HINTS[token.text]})" if token.text in _HINTS else ""
        return BadText(f"expected {wanted}, found {found}{hint}", self.text, token.start, token.end)

    def error(self, cause: str, since: int) -> BadText:
        """A fault in the tokens read from position `since` on."""
        end = self.tokens[max(since, self.position - 1)].end
        return BadText(cause, self.text, self.tokens[since].start, end)

    @contextmanager
    def nested(self) -> Iterator[None]:
        """Count a level of nesting, and give errors from within it a place."""
        since = self.position
        self.depth += 1
        if self.depth > MAX_NESTING:
            raise self.error(f"this is nested more than {MAX_NESTING} deep", since)
        try:
            yield
        except BadText:
            raise
        except BadInput as error:
            raise self.error(str(error), since) from None
        self.depth -= 1

    def size(self) -> Size:
        since = self.position
        with self.nested():
            return self._as_size(self._sum(), since)

    def condition(self) -> Condition:
        since = self.position
        with self.nested():
            return self._as_condition(self._disjunction(), since)

    def number(self) -> Size:
        digits = self.next.text.replace("_", "")
        if len(digits) > 100:
            raise self.error("this number has more than 100 digits", self.position)
        self.position += 1
        return Size.of(int(digits))

    def _as_size(self, value: Size | Condition, since: int) -> Size:
        if not isinstance(value, Size):
            raise self.error("expected a size, found a condition", since)
        return value

    def _as_condition(self, value: Size | Condition, since: int) -> Condition:
        if isinstance(value, Size):
            if self.next.text in _HINTS:
                raise self.unexpected("a comparison")
            raise self.error("expected a condition such as `n >= 1`, found a size", since)
        return value

    def _chain(
        self, word: str, read: Callable[[], Size | Condition], join: Callable[..., Condition]
    ) -> Size | Condition:
        since = self.position
        first = read()
        if self.next.text != word:
            return first
        parts = [self._as_condition(first, since)]
        while self.take(word):
            since = self.position
            parts.append(self._as_condition(read(), since))
        return join(*parts)

    def _disjunction(self) -> Size | Condition:
        def conjunction() -> Size | Condition:
            return self._chain("and", self._comparison, conditions.all_of)

        return self._chain("or", conjunction, conditions.any_of)

    def _comparison(self) -> Size | Condition:
        since = self.position
        if self.take("not"):
            with self.nested():
                return conditions.negation(self._as_condition(self._comparison(), since + 1))
        left = self._sum()
        if self.next.text in ("in", "not"):
            return self._membership(self._as_size(left, since))
        links = []
        while relation := self.take(*_COMPARISONS):
            size = self._as_size(left, since)
            left = self.size()
            links.append(_COMPARISONS[relation](size, left))
        return conditions.all_of(*links) if links else left

    def _membership(self, size: Size) -> Condition:
        negated = self.take("not")
        self.expect("in")
        member = conditions.any_of(*(conditions.equal(size, item) for item in self._arguments()))
        return conditions.negation(member) if negated else member

    def _arguments(self) -> list[Size]:
        closing = {"(": ")", "[": "]"}.get(self.take("(", "["))
        if not closing:
            raise self.unexpected("`(`")
        items = [self.size()]
        while self.take(",") and self.next.text != closing:
            items.append(self.size())
        self.expect(closing)
        return items

    def _sum(self) -> Size | Condition:
        since = self.position
        value = self._product()
        while sign := self.take("+", "-"):
            left, right = self._as_size(value, since), self._as_size(self._product(), since)
            value = left + right if sign == "+" else left - right
        return value

    def _product(self) -> Size | Condition:
        since = self.position
        value = self._signed()
        while mark := self.take("*", "//", "%"):
            left, right = self._as_size(value, since), self._as_size(self._signed(), since)
            if mark != "*" and right.constant == 0:
                raise self.error("this divides by zero", since)
            value = left * right if mark == "*" else left // right if mark == "//" else left % right
        return value

    def _signed(self) -> Size | Condition:
        since = self.position
        with self.nested():
            if sign := self.take("-", "+"):
                size = self._as_size(self._signed(), since)
                return -size if sign == "-" else size
            base = self._primary()
            if not self.take("**"):
                return base
            exponent = self._as_size(self._signed(), since).constant
            if exponent is None or not 0 <= exponent <= MAX_EXPONENT:
                raise self.error(f"an exponent must be a number from 0 to {MAX_EXPONENT}", since)
            return product([self._as_size(base, since)] * exponent)

    def _primary(self) -> Size | Condition:
        token, since = self.next, self.position
        if self.take("("):
            value = self._disjunction()
            self.expect(")")
            return value
        if token.kind not in ("number", "name") or token.text in _WORDS:
            raise self.unexpected("a name or a number")
        if token.kind == "number":
            return self.number()
        self.position += 1
        if token.text in ("True", "False"):
            return TRUE if token.text == "True" else FALSE
        if token.text in _CALLS and self.next.text == "(":
            return self._call(token.text, self._arguments(), since)
        return self.lookup(token.text)

    def _call(self, function: str, arguments: list[Size], since: int) -> Size:
        wanted = {"abs": 1, "ceildiv": 2}.get(function, max(2, len(arguments)))
        if len(arguments) != wanted:
            raise self.error(f"`{function}` takes {wanted} arguments here", since)
        if function == "abs":
            return maximum(arguments[0], -arguments[0])
        if function == "ceildiv":
            return ceiling(*arguments)
        return reduce(maximum if function == "max" else minimum, arguments)


def _tokens(text: str) -> Iterator[Token]:
    for match in _TOKEN.finditer(text.rstrip()):
        kind = match.lastgroup or ""
        word = normal_name(match[kind]) if kind == "name" else match[kind]
        yield Token(kind, _SPELLINGS.get(word, word), *match.span(kind))


def local_size(name: str) -> Size:
    """The lookup under which every name is a size of its own."""
    return Size.of(Var(name))


def parse_size(text: str, lookup: Lookup = local_size) -> Size:
    reader = Reader(text, lookup)
    size = reader.size()
    reader.finish()
    return size


def parse_condition(text: str, lookup: Lookup = local_size) -> Condition:
    reader = Reader(text, lookup)
    condition = reader.condition()
    reader.finish()
    return condition
