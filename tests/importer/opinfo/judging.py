"""One case, in eager PyTorch and through the importer, and how the two compare."""

import contextlib
import itertools
import warnings
from dataclasses import dataclass, field
from unittest import mock

import torch

from tests.importer.opinfo.cases import leaves, stored
from weaves.checker.verify import verify
from weaves.importer import dispatch, signals
from weaves.importer.importing import imported
from weaves.importer.program import Program
from weaves.importer.proxies import unwrap
from weaves.importer.signals import Unsupported
from weaves.runtime.module import WeaveModule
from weaves.spec.binding import bind
from weaves.spec.symbolic_argument import Symbolic

AGREEMENTS = ("accepted", "rejected")
SET_APART = ("unsupported", "shapes only", "real values")
"""`shapes only`: all agrees but the values, which the importer says that the term lacks.
`real values`: PyTorch refuses these real numbers but takes others of the same shapes."""
_UNSTABLE = ("sort", "argsort", "topk", "kthvalue", "median", "nanmedian", "mode")


@dataclass(frozen=True)
class Outcome:
    """`kind` is one of `AGREEMENTS` or `SET_APART`, or else says what the two disagree on."""

    kind: str
    detail: str = ""
    operations: tuple = ()
    """The registered operations that the call reached."""
    strides: bool = False
    """Whether the importer claimed to know all the strides."""

    @property
    def is_fault(self):
        return self.kind not in AGREEMENTS + SET_APART


@dataclass
class _Claim:
    """What the importer says of one result. `None` is where it does not know."""

    dtype: torch.dtype
    sizes: tuple
    dense: bool
    strides: tuple | None = None
    aliases: bool | None = None


@dataclass
class _Call:
    """A case as a function of contiguous inputs, for eager PyTorch and for the importer alike."""

    case: object
    operations: list = field(default_factory=list)
    runs: list = field(default_factory=list)

    def __post_init__(self):
        layouts = itertools.chain(self.case.layouts, itertools.repeat(""))
        pairs = [stored(x.detach(), layout) for x, layout in zip(self.case.tensors, layouts)]
        self.dtypes = [base.dtype for base, _ in pairs]
        self.views = [view for _, view in pairs]
        self.bases = [x if x.dtype in _SIGNED else x.long() for x, _ in pairs]
        self.sizes = {}
        self.inputs = {f"x{i}": self._signature(base) for i, base in enumerate(self.bases)}
        self.integers = list(filter(self._is_symbolic, leaves((self.case.args, self.case.kwargs))))
        self.inputs |= {f"k{i}": Symbolic(self._name(k)) for i, k in enumerate(self.integers)}

    def _is_symbolic(self, leaf):
        return self.case.symbolic == "all" and type(leaf) is int and 1 <= leaf < 1000

    def _name(self, size):
        name = f"s{size}" if self.case.symbolic != "apart" else f"s{len(self.sizes)}"
        self.sizes[name] = size
        return name

    def _signature(self, x):
        axes = " ".join(map(self._name if self.case.symbolic else str, x.shape))
        if x.dtype == torch.int64:
            low, high = (int(x.min()), int(x.max())) if x.numel() else (0, 0)
            return f"int<{low}:{high + 1}> {axes}" if max(-low, high) < 2**40 else f"int {axes}"
        return f"{_SIGNED[x.dtype]} {axes}"

    @property
    def assumptions(self):
        return [f"{name} >= 0" for name, size in self.sizes.items() if not size] + [
            f"{name} == {size}" for name, size in self.sizes.items()
        ]

    def apply(self, given):
        """The results of the operation, and its tensor arguments as it leaves them."""
        count = len(self.bases)
        cast = [x if x.dtype == d else x.to(d) for x, d in zip(given[:count], self.dtypes)]
        tensors, integers = (view(x) for view, x in zip(self.views, cast)), iter(given[count:])
        case = self.case.mapped(
            lambda leaf: (
                next(tensors)
                if isinstance(leaf, torch.Tensor)
                else (next(integers) if self._is_symbolic(leaf) else leaf)
            )
        )
        start = len(self.operations)
        result = case.function(*case.args, **case.kwargs)
        self.reached = tuple(self.operations[start:])
        results = [x for x in leaves(result) if x is not None]
        return [x if isinstance(x, torch.Tensor) else torch.tensor(x) for x in results], cast

    def eager(self, bases=None):
        """What `apply` gives for real tensors, or the error."""
        try:
            return self.apply([*(x.clone() for x in bases or self.bases), *self.integers])
        except Exception as error:
            return error

    def traced(self, *given):
        results, arguments = self.apply(given)
        with torch._C.DisableTorchFunction():
            owners = [_owner(unwrap(x)) for x in arguments]
            self.runs.append([_claim(unwrap(x), owners) for x in results])
        return results, arguments


_SIGNED = {torch.float32: "real", torch.bool: "bool", torch.int64: "int"} | {
    getattr(torch, name): name for name in ("float64", "float16", "bfloat16")
}


def _owner(value):
    while value.alias and value.alias.shares():
        value = value.alias.parent
    return value


def _claim(value, owners):
    claim = _Claim(value.dtype, value.sizes, value.layout.dense)
    try:
        claim.aliases = any(_owner(value) is owner for owner in owners)
        claim.strides = value.layout.strides
    except Unsupported:
        signals.pending.signal = None  # it was the harness that asked, not the code
    return claim


def judge(case):
    with torch.random.fork_rng(devices=[]), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        call = _Call(case)
        call.reached = ()
        state = torch.get_rng_state()
        truth = call.eager()
        arbitrary = "empty" in case.spelling or not torch.equal(state, torch.get_rng_state())
        try:
            kind, detail = _compared(call, truth, arbitrary)
        except Exception as error:
            kind, detail = "crash", _brief(error)
        known = bool(call.runs) and all(claim.strides is not None for claim in call.runs[0])
        return Outcome(kind, detail, call.reached, known and kind == "accepted")


def _brief(error):
    return f"{type(error).__name__}: {str(error).strip().splitlines()[:1]}"[:200]


def _compared(call, truth, arbitrary):
    run = dispatch._run

    def recording(path, known, *args, **kwargs):
        call.operations.append(known.name)
        return run(path, known, *args, **kwargs)

    with mock.patch.object(dispatch, "_run", recording):
        found = imported(Program.of(call.traced, call.inputs, None, call.assumptions))
    report = verify(found.node, found.assumptions)
    faults = [fault for fault in report.counterexamples if fault.effect == "raises"]
    if not faults and report.undecided:
        return "unsupported", report.undecided[0].message
    if isinstance(truth, Exception):
        if faults:
            return "rejected", ""
        if any(not isinstance(call.eager(x), Exception) for x in _other_reals(call.bases)):
            return "real values", _brief(truth)
        return "FALSE VERIFIED", _brief(truth)
    if faults and not any(isinstance(call.eager(x), Exception) for x in _other_values(call.bases)):
        return "false alarm", f"{faults[0].rule} {faults[0].message}"
    if faults and not call.runs:
        return "rejected", ""
    if len(call.runs) == 1 and (difference := _claims_differ(call, found, *truth)):
        return difference
    if found.inexact:
        return "shapes only", found.inexact[0]
    module = module_of(found)
    with torch.no_grad():
        outputs = list(leaves(module(*(x.clone() for x in call.bases))))
    expected = [*truth[0], *truth[1]]
    if (got := [x.shape for x in outputs]) != (want := [x.shape for x in expected]):
        return "shape", f"the term gives {got}, not {want}"
    for i, pair in enumerate(() if arbitrary else zip(outputs, expected)):
        if (difference := values_differ(*pair)) and not _break_ties_apart(call.case, truth, *pair):
            if _is_rounding(call.case, *pair):
                continue
            where = f"result {i}" if i < len(truth[0]) else "an argument afterwards"
            return "values", f"{where}: {difference}"
    return "accepted", ""


def module_of(found):
    """The compiled term of an import, whatever the verdict on it."""
    fixed = bind(found.assumptions, ()).values
    return WeaveModule(found.node, found.assumptions, fixed, found.weights)


def _is_rounding(case, got, want):
    """Whether a small difference in single precision is gone in double precision."""

    def doubled(leaf):
        return leaf.double() if getattr(leaf, "dtype", None) == torch.float32 else leaf

    return (
        want.dtype == torch.float32
        and any(x.dtype == torch.float32 for x in case.tensors)
        and not values_differ(got, want, 1e-2)
        and judge(case.mapped(doubled)).kind == "accepted"
    )


def _break_ties_apart(case, truth, got, want):
    """Whether these are indices of equal elements, where PyTorch leaves the choice open."""
    name = case.spelling.rpartition(".")[2]
    if name not in _UNSTABLE or case.kwargs.get("stable") or want is not truth[0][-1]:
        return False
    x = case.tensors[0] if not case.layouts else _viewed(case.tensors[0], case.layouts[0])
    for dim in range(x.dim()):
        indices = [i if i.dim() == x.dim() else i.unsqueeze(dim) for i in (got, want)]
        with contextlib.suppress(RuntimeError, IndexError):
            if torch.equal(*(x.gather(dim, i) for i in indices)):
                return torch.equal(*(i.sort(dim).values.diff(dim=dim) == 0 for i in indices))
    return False


def _viewed(tensor, layout):
    base, view = stored(tensor, layout)
    return view(base)


def _other_reals(bases):
    if any(x.is_floating_point() for x in bases):
        for fill in (0.5, 1.0):
            yield [torch.full_like(x, fill) if x.is_floating_point() else x for x in bases]


def _other_values(bases):
    """Other inputs of the same signatures: the verdict is on all the values that they allow."""
    for i, x in enumerate(bases):
        if x.numel() and not x.is_floating_point():
            low, high = (0, 1) if x.dtype == torch.bool else (int(x.min()), int(x.max()))
            for fill in {low, high, low + 1, high - 1, 0, -1}:
                if low <= fill <= high:
                    yield [*bases[:i], torch.full_like(x, fill), *bases[i + 1 :]]


def _claims_differ(call, found, results, arguments):
    sizes = {var: call.sizes[var.name] for var in found.assumptions.names.free}
    (claims,) = call.runs
    if len(claims) != len(results):
        return "shape", f"{len(claims)} results, not {len(results)}"
    for claim, real in zip(claims, results):
        if (shape := [size.evaluate(sizes) for size in claim.sizes]) != list(real.shape):
            return "shape", f"{shape}, not {list(real.shape)}"
        if claim.dtype != real.dtype:
            return "dtype", f"{claim.dtype}, not {real.dtype}"
        if claim.dense and not real.is_contiguous():
            return "strides", f"said to be contiguous, but {shape} has {real.stride()}"
        strides = claim.strides and tuple(size.evaluate(sizes) for size in claim.strides)
        if strides and strides != real.stride():
            return "strides", f"{strides}, not {real.stride()}, for {shape}"
        memory = real.untyped_storage().data_ptr()
        shared = any(x.untyped_storage().data_ptr() == memory for x in arguments)
        if real.numel() and claim.aliases not in (None, shared):
            return "aliasing", f"in PyTorch the result {'is' if shared else 'is not'} a view"
    return None


def values_differ(got, want, tolerance=1e-4):
    """Where PyTorch gives NaN the term is undefined, and may give anything."""
    if not want.is_floating_point():
        wrong = got != want
    else:
        tolerance = max(tolerance, 4 * torch.finfo(want.dtype).eps)
        got, want = got.double(), want.double()
        finite = want[want.isfinite()].abs()
        scale = max(1.0, float(finite.median())) if len(finite) else 1.0
        wrong = ~(torch.isclose(got, want, tolerance, tolerance * scale) | want.isnan())
    if not wrong.any():
        return None
    at = tuple(wrong.nonzero()[0].tolist())
    return f"{got[at].item()}, not {want[at].item()}, at {at} ({int(wrong.sum())} elements)"
