"""Signatures that the user gives to operations that the importer does not know."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

import torch
from torch.overrides import handle_torch_function, has_torch_function_unary

from weaves.importer import pointwise
from weaves.importer.dispatch import DECLARED, leaves
from weaves.importer.pairing import matched
from weaves.importer.path import current, is_running
from weaves.importer.registry import Operation
from weaves.importer.signals import Unsupported
from weaves.importer.values import Value, dim_of
from weaves.spec.arrays import ELLIPSIS, REAL, Axis, Datatype, Shape
from weaves.spec.conditions import at_least, equal
from weaves.spec.errors import BadInput
from weaves.spec.shorthand.patterns import ArrayText, Pattern, parse_pattern
from weaves.spec.sizes import Size, Var
from weaves.spec.substitution import Substitution, variables_of

F = TypeVar("F", bound=Callable[..., Any])


def declare(signature: str) -> Callable[[F], F]:
    """Give an operation a signature such as `"b n d, k d -> int<k> b n"`, to be taken on trust.

    Use it as a decorator on a function that cannot be followed, or call it on one of PyTorch's:
    `wv.declare("n -> n")(torch.ops.mine.smooth)`. The signature lists the tensor arguments, in
    order. A size that none of them has is the integer argument of that name.
    """
    if not isinstance(signature, str):
        raise BadInput('`declare` takes a signature first, as in `@wv.declare("n d -> n")`')
    pattern = parse_pattern(signature).without_targets()
    if not pattern.outputs:
        raise pattern.error("expected a signature such as `n d -> n`")

    def register(operation: F) -> F:
        if not callable(operation) or isinstance(operation, type | torch.nn.Module):
            raise BadInput(
                f"`declare` is for a function or an operator, not {operation!r}; for a module, "
                "decorate its `forward`"
            )
        return _register(pattern, operation)

    return register


def _register(pattern: Pattern, operation: F) -> F:
    native = getattr(operation, "_opoverload", operation)  # what `torch.library.custom_op` calls
    keys = _operator_keys(native)
    if keys:
        schema = next(key._schema for key in keys if isinstance(key, torch._ops.OpOverload))
        name, parameters = schema.name, [argument.name for argument in schema.arguments]
        changes = schema.is_mutable
    else:
        name, parameters = getattr(native, "__name__", repr(native)), _parameters(native)
        keys = [native] if _is_torchs(native) else []
        changes = bool(keys) and name.endswith("_")
    if changes:
        raise BadInput(f"`{name}` changes its arguments, which a signature cannot say")
    given = variables_of(pattern.dom)
    for text in pattern.outputs:
        for var in variables_of(text.array):
            if var not in given and var.name not in parameters:
                cause = f"`{var.name}` is neither an axis of an input nor an argument of `{name}`"
                raise pattern.error(cause, text)

    @functools.wraps(operation)
    def declared(*args: Any, **kwargs: Any) -> Any:
        if is_running() and has_torch_function_unary(None):
            return handle_torch_function(declared, (), *args, **_escaped(kwargs))
        return operation(*args, **kwargs)

    follow = _Declaration(name, pattern, parameters, _defaults(native))
    known = Operation(name, follow, layout="contiguous", any_rank=True, random=True)
    DECLARED.update(dict.fromkeys(keys or [declared], known))
    return operation if keys else cast(F, declared)


def _escaped(kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """The user's `out` and `axis` are not PyTorch's."""
    return {f"{name} ": value for name, value in kwargs.items()}


def _operator_keys(operation: Any) -> list[Any]:
    """The objects by which a `torch.ops` operator can be called."""
    if isinstance(operation, torch._ops.OpOverloadPacket):
        overloads = operation.overloads()  # type: ignore[no-untyped-call]
        return [operation, *(getattr(operation, name) for name in overloads[:1])]
    if isinstance(operation, torch._ops.OpOverload):
        packet = operation.overloadpacket
        return [operation, *[packet] * (len(packet.overloads()) == 1)]
    return []


def _is_torchs(function: Any) -> bool:
    """Whether a call of `function` reaches the function mode by itself."""
    home = getattr(function, "__objclass__", function)
    if str(getattr(home, "__module__", "")).partition(".")[0] != "torch":
        return False
    if inspect.isfunction(function):
        return "handle_torch_function" in function.__code__.co_names
    return inspect.isbuiltin(function) or inspect.ismethoddescriptor(function)


def _parameters(function: Any) -> list[str]:
    try:
        return list(inspect.signature(function).parameters)
    except (TypeError, ValueError):
        return []


def _defaults(function: Any) -> dict[str, int]:
    if isinstance(function, torch._ops.OpOverload):
        values = {argument.name: argument.default_value for argument in function._schema.arguments}
    elif _parameters(function):
        values = {name: p.default for name, p in inspect.signature(function).parameters.items()}
    else:
        values = {}
    return {name: value for name, value in values.items() if type(value) is int}


@dataclass(frozen=True)
class _Declaration:
    name: str
    pattern: Pattern
    parameters: Sequence[str]
    defaults: Mapping[str, int]

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        path, text = current(), " ".join(self.pattern.text.split())
        path.shared.granted[
            f"`{self.name}` is `{text}`, as declared: it gives new contiguous tensors and changes "
            "none"
        ] = None
        path.shared.inexact[f"`{self.name}` is known only by its signature"] = None
        named = {name.strip(): value for name, value in kwargs.items()}
        tensors = self._tensors(args, named)
        binding = _Binding()
        axes = {axis.name for written in self.pattern.inputs for axis in written.axes}
        for name, value in {**self.defaults, **dict(zip(self.parameters, args)), **named}.items():
            if Var(name) not in axes and (type(value) is int or isinstance(value, Size)):
                binding.axes[Var(name)] = dim_of(value)
        binding.hold(tensors, self.pattern.inputs)
        results = [binding.result(written, tensors) for written in self.pattern.outputs]
        return tuple(results) if results[1:] else results[0]

    def _tensors(self, args: Sequence[Any], named: Mapping[str, Any]) -> list[Value]:
        keywords = [
            name for name in named if any(isinstance(x, Value) for x in leaves(named[name]))
        ]
        if keywords[1:]:
            if not set(keywords) <= set(self.parameters):
                raise Unsupported(f"the order of the tensors given to `{self.name}` is not known")
            keywords.sort(key=list(self.parameters).index)
        given = leaves([*args, *(named[name] for name in keywords)])
        tensors = [x for x in given if isinstance(x, Value)]
        if len(tensors) != len(self.pattern.inputs):
            raise Unsupported(
                f"`{self.name}` is declared with {len(self.pattern.inputs)} tensors, "
                f"and called with {len(tensors)}"
            )
        return tensors


@dataclass
class _Binding:
    """The caller's axes that the names of a signature stand for, in one call."""

    axes: dict[Var, Axis] = field(default_factory=dict)
    group: Shape | None = None

    def hold(self, tensors: Sequence[Value], written: Sequence[ArrayText]) -> None:
        pairs = [pair for x, text in zip(tensors, written) for pair in self._paired(x, text)]
        while pairs:
            ready = min(pairs, key=lambda pair: (not pair[1].name, len(self._open(pair[1].size))))
            pairs.remove(ready)
            pairs += self._meet(*ready)
        for x, text in zip(tensors, written):
            datatype = self._datatype(text)
            if datatype.kind != x.datatype.kind or (
                datatype.machine and x.dtype != getattr(torch, datatype.machine)
            ):
                current().fail(f"it is declared for `{text.array.render()}`, not {x.dtype}")
            if datatype.kind == "int":
                pointwise.declared(x.wire, datatype)

    def _paired(self, x: Value, text: ArrayText) -> list[tuple[Axis, Axis]]:
        dims, axes = x.dims, text.axes
        at = next((i for i, axis in enumerate(axes) if axis.is_ellipsis), None)
        if at is not None and len(dims) >= len(axes) - 1:
            end = at + len(dims) - len(axes) + 1
            self._meet_group(dims[at:end])
            dims, axes = dims[:at] + dims[end:], axes[:at] + axes[at + 1 :]
        if any(dim.is_ellipsis for dim in dims):
            raise Unsupported("this depends on how many axes `...` stands for")
        if len(dims) != len(axes):
            current().fail(f"it is declared for `{text.array.render()}`, not {x}")
        return list(zip(dims, axes))

    def _meet_group(self, dims: Shape) -> None:
        self.group = dims if self.group is None else self.group
        if len(dims) != len(self.group):
            if any(dim.is_ellipsis for dim in dims + self.group):
                raise Unsupported("this depends on how many axes `...` stands for")
            current().fail("its arguments differ in the number of axes that `...` stands for")
        self.group = tuple(matched(a, b, "the declared `...`") for a, b in zip(self.group, dims))

    def _open(self, size: Size) -> list[Var]:
        return sorted(size.variables - self.axes.keys())

    def _meet(self, dim: Axis, axis: Axis) -> list[tuple[Axis, Axis]]:
        """Hold `dim` to `axis`, and give the pairs of factors that are still to meet."""
        path, unknown, what = current(), self._open(axis.size), f"the declared `{axis.render()}`"
        if not unknown:
            matched(self._axis(axis), dim, what)
        elif axis.name:
            self.axes[axis.name] = dim
        elif axis.factors and len(axis.factors) == len(dim.factors) and unknown[1:]:
            return list(zip(dim.factors, axis.factors))
        elif not unknown[1:] and (linear := axis.size.linear_in(unknown[0])):
            slope, rest = map(self._size, linear)
            if not path.decide(at_least(slope, 1)):
                raise Unsupported(f"{what} does not fix `{unknown[0].name}`")
            size = (dim.size - rest) // slope
            message = f"axis `{dim.render()}` is not of the form `{axis.render()}`"
            path.need(equal(slope * size + rest, dim.size), message)
            path.need(at_least(size, 0), message)
            self.axes[unknown[0]] = next((f for f in dim.factors if f.size == size), Axis(size))
            matched(self._axis(axis), dim, what)
        else:
            raise Unsupported(f"the arguments do not fix the sizes in {what}")
        return []

    def _size(self, size: Size) -> Size:
        if unknown := self._open(size):
            raise Unsupported(f"no argument gives the declared size `{unknown[0].name}` a value")
        return Substitution({var: axis.size for var, axis in self.axes.items()})(size)

    def _axis(self, axis: Axis) -> Axis:
        if axis.factors:
            return Axis.merged(map(self._axis, axis.factors))
        return self.axes[axis.name] if axis.name in self.axes else Axis(self._size(axis.size))

    def _datatype(self, text: ArrayText) -> Datatype:
        written = text.datatype or REAL
        low, high = (bound and self._size(bound) for bound in (written.low, written.high))
        return Datatype(written.kind, low, high, written.machine)

    def result(self, text: ArrayText, tensors: Sequence[Value]) -> Value:
        """Noise, brought within the datatype: it may be any value that the signature allows."""
        path, datatype = current(), self._datatype(text)
        dims = [
            dim
            for axis in text.axes
            for dim in (self.group or () if axis.name == Var(ELLIPSIS) else [self._axis(axis)])
        ]
        for dim in dims:
            if not (dim.is_ellipsis or path.knows(at_least(dim.size, 0))):
                path.need(at_least(dim.size, 0), f"its result's axis `{dim.render()}` is negative")
        reals = [x for x in tensors if x.dtype.is_floating_point]
        dtype = pointwise.promoted(*reals) if reals else path.shared.working
        value = pointwise.noise(dims, "normal", getattr(torch, datatype.machine or "", dtype))
        if datatype.kind != "real":
            value = value > 0 if datatype.kind == "bool" else pointwise.cast(value, torch.int64)
        for function, bound in (("maximum", datatype.low), ("minimum", datatype.high)):
            value = value if bound is None else pointwise.apply(function, value, bound)
        return Value(value.wire, dims, value.dtype, tensors)
