"""Terms as versioned JSON. `docs/format.md` describes the format.

A file is a table of values that refer only to earlier ones, so it keeps sharing and has no cycle.
"""

from __future__ import annotations

import json
import re
from dataclasses import MISSING, fields
from fractions import Fraction
from functools import cache
from itertools import islice
from types import NoneType, UnionType
from typing import Any, Literal, NamedTuple, Union, get_args, get_origin, get_type_hints

from weaves.spec import arrays, conditions, limits, nodes, operators, sizes, strides
from weaves.spec.caching import collector_paused
from weaves.spec.errors import BadInput, BadTerm, suggestion
from weaves.spec.files import decoded, parse_json, refuse_oversized
from weaves.spec.hidden import parameters
from weaves.spec.origins import Origin
from weaves.spec.shorthand.term import Term
from weaves.spec.sizes import Atom, Size, Var
from weaves.spec.substitution import field_names

VERSION = 1

CLASSES: dict[str, type] = {
    kind.__name__: kind
    for kind in (
        *(Var, sizes.Quotient, sizes.Extremum, arrays.Axis, arrays.Datatype, arrays.Array),
        *(strides.Row, nodes.Weave, nodes.Operand),
        *get_args(conditions.Condition),
        *get_args(strides.Step),
        *get_args(operators.Operator),
        *get_args(nodes.Node),
    )
}
EXACT_IN_JAVASCRIPT = 2**53
_NUMBER = re.compile(r"-?(inf|[0-9]{1,1300}(/[1-9][0-9]{0,1300})?)")


@cache
def fields_of(kind: type) -> dict[str, tuple[Any, Any]]:
    """The type and the default of each stored field of `kind`."""
    if kind is Var:
        return {"name": (str, MISSING), "serial": (int, 0)}
    hints, stored = get_type_hints(kind), field_names(kind)
    return {f.name: (hints[f.name], f.default) for f in fields(kind) if f.name in stored}


class Writer:
    def __init__(self) -> None:
        self.lines: dict[str, int] = {}
        self._written: dict[int, Any] = {}

    def write(self, value: Any) -> Any:
        if value is None or isinstance(value, str | bool):
            return value
        if isinstance(value, Size) and value.constant is not None:
            value = value.constant
        if isinstance(value, int):
            return value if abs(value) < EXACT_IN_JAVASCRIPT else {"integer": str(value)}
        if isinstance(value, Fraction | float):
            return {"real": str(value if isinstance(value, float) else _storable(value))}
        if type(value) is tuple:
            return [self.write(part) for part in value]
        if id(value) not in self._written:
            line = json.dumps(self._entry(value))
            self._written[id(value)] = {"ref": self.lines.setdefault(line, len(self.lines))}
        return self._written[id(value)]

    def _entry(self, value: Any) -> dict[str, Any]:
        if isinstance(value, Size):
            return {"type": "Size", "terms": [self.write((c, *m)) for m, c in value.ordered()]}
        if isinstance(value, Var) and not value.name.isprintable():  # which `loads` would refuse
            raise BadInput(f"a term file holds only printable names, and {value.name!r} is not one")
        stored = {
            name: self.write(part)
            for name, (_, default) in fields_of(type(value)).items()  # type: ignore[arg-type]
            if (part := getattr(value, name)) != default
        }
        return {"type": type(value).__name__, **stored}


@collector_paused()
def dumps(term: Term) -> str:
    """`term` as JSON text. Equal terms give equal text."""
    if not isinstance(term, Term):
        raise BadInput(f"expected a term, not {type(term).__name__}")
    writer = Writer()
    writer.write(term.canonical)
    values = ",\n".join(writer.lines)
    return f'{{"format": "weaves", "version": {VERSION}, "values": [\n{values}\n]}}\n'


class _Extent(NamedTuple):
    """How far a value reaches: by all its references, and by those to its own family."""

    depth: int
    family: object
    nesting: int
    parts: int


class _Form(NamedTuple):
    """What a field may hold: a list of `item`, or else one of `kinds` or of `words`."""

    item: _Form | None
    kinds: tuple[Any, ...] = ()
    words: tuple[str, ...] = ()

    def __str__(self) -> str:
        names = ("null" if kind is NoneType else kind.__name__ for kind in self.kinds)
        return " or ".join((*map(repr, self.words), *names))


def _form(hint: Any) -> _Form:
    if get_origin(hint) is tuple:
        return _Form(_form(get_args(hint)[0]))
    options = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
    kinds = tuple(option for option in options if get_origin(option) is not Literal)
    return _Form(None, kinds, tuple(word for option in options for word in get_args(option)))


@cache
def _forms(kind: type) -> dict[str, tuple[_Form, bool, str]]:
    """For each stored field: its form, whether it is required, and its name in messages."""
    return {
        key: (_form(hint), default is MISSING, f"`{key}` of {kind.__name__}")
        for key, (hint, default) in fields_of(kind).items()
    }


_ATOMS, _COEFFICIENT = _form(tuple[Atom, ...]), _form(int)
_FAMILIES = {
    kind: family for family in (nodes.Node, conditions.Condition) for kind in get_args(family)
}


class _Reader:
    def __init__(self, origin: Origin | None, length: int) -> None:
        self.origin = origin
        self.values: list[Any] = []
        self._extents: list[_Extent] = []
        self._used: list[_Extent] = []
        self._allowance = limits.BASE_EXPANSION + limits.EXPANSION_PER_CHARACTER * length

    def add(self, entry: Any) -> None:
        self._used = []
        value = self._entry(entry)
        extent = self._measured(_FAMILIES.get(type(value), type(value)))
        self.values.append(self._validated(value, extent))
        self._extents.append(extent)

    def _measured(self, family: object) -> _Extent:
        depth = nesting = parts = 0
        for used in self._used:
            depth = max(depth, used.depth)
            if used.family is family:
                nesting, parts = max(nesting, used.nesting), parts + used.parts
        if depth >= limits.MAX_VALUE_DEPTH:
            raise BadTerm(f"values are nested more than {limits.MAX_VALUE_DEPTH} deep")
        if nesting >= limits.MAX_TERM_DEPTH:
            raise BadTerm(f"it is nested more than {limits.MAX_TERM_DEPTH} deep")
        if parts >= (most := limits.MAX_NODES if family is nodes.Node else limits.MAX_VALUE_PARTS):
            raise BadTerm(f"it has more than {most:,} parts when written out")
        return _Extent(depth + 1, family, nesting + 1, parts + 1)

    def _spend(self, work: int) -> None:
        """A reference is a few characters, whatever it costs to work out what it leads to."""
        self._allowance -= work
        if self._allowance < 0:
            raise BadTerm("the file expands to too many wires and sizes for its length")

    def _validated(self, value: Any, extent: _Extent) -> Any:
        """Hold a stored value to what the notation guarantees of the values that it builds."""
        if extent.family is nodes.Node:
            if isinstance(value, nodes.Product):  # before its wires are listed
                _count_wires(sum(len(part.dom) + len(part.cod) for part in value.parts))
            wires = _count_wires(len(value.dom) + len(value.cod))
            self._spend(wires if isinstance(value, nodes.Product | nodes.Lift | nodes.Scan) else 0)
        elif extent.family is conditions.Condition:
            return self._condition(value, extent.parts)
        elif isinstance(value, Var) and (value.serial < 0 or not value.name.isprintable()):
            raise BadTerm("a Var has a printable name and a serial of at least 0")
        elif isinstance(value, nodes.Weave) and len(value.axes) > limits.MAX_RANK:
            raise BadTerm(f"an array has {len(value.axes)} axes; the limit is {limits.MAX_RANK}")
        elif isinstance(value, arrays.Axis) and value.factors:
            self._spend(extent.parts)
            volume = sizes.ONE
            for factor in value.factors:
                self._spend(sizes.product_weight(volume, factor.size))
                volume *= factor.size
            if volume != value.size:
                raise BadTerm("the size of an Axis is not the product of its factors")
        return value

    def _condition(self, value: conditions.Condition, parts: int) -> conditions.Condition:
        """`value` in normal form, which its parts are in already."""
        if isinstance(value, conditions.Comparison):
            self._spend(value.size.weight)
            return conditions.compare(value.size, value.relation)
        self._spend(parts)
        join = conditions.all_of if isinstance(value, conditions.AllOf) else conditions.any_of
        return join(*value.parts)

    def _entry(self, entry: Any) -> Any:
        if not (isinstance(entry, dict) and isinstance(name := entry.get("type"), str)):
            raise BadTerm('expected an object with a "type"')
        if name == "Size":
            return self._size(entry)
        if name not in CLASSES:
            raise BadTerm(f"unknown type `{name[:60]}`{suggestion(name[:60], CLASSES)}")
        kind = CLASSES[name]
        forms = _forms(kind)
        if strays := entry.keys() - forms.keys() - {"type"}:
            stray = min(strays)[:60]
            raise BadTerm(f"{name} has no field `{stray}`{suggestion(stray, forms)}")
        given: dict[str, Any] = {"origin": self.origin} if _FAMILIES.get(kind) is nodes.Node else {}
        for key, (form, required, what) in forms.items():
            if key in entry:
                given[key] = self._field(entry[key], form, what)
            elif required:
                raise BadTerm(f"{name} lacks its field `{key}`")
        return kind(**given)

    def _size(self, entry: dict[str, Any]) -> Size:
        terms = entry.get("terms")
        if len(entry) != 2 or not isinstance(terms, list):
            raise BadTerm('a Size has one field, a list of "terms"')
        gathered: dict[sizes.Monomial, int] = {}
        for term in terms:
            if not (isinstance(term, list) and term):
                raise BadTerm("a term of a Size is a list: a coefficient, then atoms")
            atoms = self._field(term[1:], _ATOMS, "the atoms of a Size")
            self._spend(sum(size.weight for atom in atoms for size in sizes.operands_of(atom)))
            monomial = tuple(sorted(atoms, key=sizes.atom_key))
            factor = self._field(term[0], _COEFFICIENT, "a coefficient")
            gathered[monomial] = gathered.get(monomial, 0) + factor
        return Size(gathered)

    def _field(self, data: Any, form: _Form, what: str) -> Any:
        if form.item:
            if not isinstance(data, list):
                raise BadTerm(f"{what} must be a list")
            return tuple([self._field(item, form.item, what) for item in data])
        value = self._plain(data, what)
        if type(value) is int and Size in form.kinds:
            return Size.of(value)
        if type(value) in form.kinds or (isinstance(value, str) and value in form.words):
            return value
        raise BadTerm(f"{what} must be {form}, not {_brief(data)}")

    def _plain(self, data: Any, what: str) -> Any:
        if isinstance(data, float):
            raise BadTerm(f'{what} is a decimal: write an integer, or {{"real": "1/2"}}')
        if not (isinstance(data, dict) and len(data) == 1):
            return data
        ((tag, content),) = data.items()
        if tag == "ref":
            if type(content) is not int or not 0 <= content < len(self.values):
                raise BadTerm(f"{what} refers to {_brief(content)}, which is not an earlier value")
            self._used.append(self._extents[content])
            if isinstance(operand := self.values[content], nodes.Operand):
                self._spend(len(operand.index_map))
            return self.values[content]
        if isinstance(content, str) and _NUMBER.fullmatch(content):
            if tag == "real":
                return float(content) if "inf" in content else _storable(Fraction(content))
            if tag == "integer" and content.lstrip("-").isdigit():
                return int(content)
        return data


def _storable(number: Fraction) -> Fraction:
    if (abs(number.numerator) | number.denominator).bit_length() > limits.MAX_BITS:
        raise BadTerm(f"a number in a term file can have at most {limits.MAX_BITS:,} bits")
    return number


def _count_wires(count: int) -> int:
    if count > limits.MAX_WIRES:
        raise BadTerm(f"it has more than {limits.MAX_WIRES:,} wires")
    return count


def _brief(data: Any) -> str:
    """The start of `data` as JSON. Written out whole, it might be huge or too deep."""
    return "".join(islice(json.JSONEncoder().iterencode(data), 60))[:60]


@collector_paused()
def loads(text: str | bytes, *, source: str = "") -> Term:
    """The term that `dumps` wrote. Nothing in the text is run, and nothing is taken as checked."""
    place = source or "<json>"
    if not isinstance(text, str | bytes):
        raise BadInput(f"expected JSON text, not {type(text).__name__}")
    refuse_oversized(len(text), place)
    document = parse_json(text if isinstance(text, str) else decoded(text, place), place)
    if not isinstance(document, dict) or document.get("format") != "weaves":
        raise BadInput(f'{place} is not a term file: it lacks "format": "weaves"')
    if type(version := document.get("version")) is not int or version != VERSION:
        hint = ": upgrade weaves" if type(version) is int and version > VERSION else ""
        raise BadInput(
            f"{place} has format version {_brief(version)}; this weaves reads {VERSION}{hint}"
        )
    if stray := sorted(document.keys() - {"format", "version", "values"}):
        raise BadInput(f"{place}: a term file has no field `{stray[0]}`")
    if not (isinstance(entries := document.get("values"), list) and entries):
        raise BadInput(f'{place}: "values" must be a list that ends with the term')
    reader = _Reader(Origin(source) if source else None, len(text))
    try:
        for entry in entries:
            reader.add(entry)
    except BadInput as error:
        raise BadTerm(f"{place}: values[{len(reader.values)}]: {error}") from None
    if not isinstance(root := reader.values[-1], nodes.Node):
        raise BadTerm(f"{place}: the last value must be a term, not {type(root).__name__}")
    try:
        parameters(root)
    except BadInput as error:
        raise BadTerm(f"{place}: {error}") from None
    return Term(root)
