"""Random PyTorch programs, as source text.

A program grows by statements that run at one choice of sizes, as an author's would in a test. So
many are right at all sizes, and many others only by a coincidence.
"""

import linecache
import math
import random
import re
import warnings
from dataclasses import dataclass
from functools import cached_property

import torch

from tests.importer.programs.statements import FAMILIES, PAIRING, SUBSCRIPTS, TESTS

_AXES = ["b", "n", "d"] * 6 + ["1", "2", "3", "(2*d)", "(n+1)"]
_ASSUMPTIONS = ["{0} >= 2", "{0} >= 3", "{0} % 2 == 0", "{0} <= 4", "{0} <= {1}", "{0} >= 0"]
_MOST_ELEMENTS = 500


def ramp(*shape):
    """Fixed weights that are not symmetric."""
    return torch.tensor([(i * 7 % 11 - 5) / 4 for i in range(math.prod(shape))]).reshape(shape)


def _namespace():
    return {"__name__": "program", "torch": torch, "F": torch.nn.functional, "ramp": ramp}


@dataclass(frozen=True)
class RandomProgram:
    """`inputs` gives each input's axes; `bound` is the size that the integers `ids` are below."""

    seed: int
    inputs: dict[str, tuple[str, ...]]
    bound: str
    assume: tuple[str, ...]
    body: tuple[str, ...]
    families: frozenset[str]

    @property
    def signatures(self):
        return {
            name: f"int<{self.bound}> " * (name == "ids") + " ".join(axes)
            for name, axes in self.inputs.items()
        }

    @cached_property
    def sizes(self):
        return sorted(set("".join(map("".join, self.inputs.values()))) & set("bnd"))

    @property
    def source(self):
        return f"def f({', '.join(self.inputs)}):\n" + "".join(f"    {x}\n" for x in self.body)

    @cached_property
    def function(self):
        name, namespace = f"<program {self.seed}>", _namespace()
        linecache.cache[name] = len(self.source), None, self.source.splitlines(True), name
        exec(compile(self.source, name, "exec"), namespace)
        return namespace["f"]

    def admits(self, sizes):
        least = {name: 0 if f"{name} >= 0" in self.assume else 1 for name in self.sizes}
        return all(sizes[name] >= least[name] for name in least) and all(
            eval(text, {}, sizes) for text in self.assume
        )

    def arguments(self, sizes, integers="random"):
        """Inputs at `sizes`. `integers` is "random", "least" or "greatest"."""
        generator, tensors = torch.Generator().manual_seed(self.seed), []
        for name, axes in self.inputs.items():
            shape = [eval(axis, {}, sizes) for axis in axes]
            if name != "ids":
                tensors.append(torch.randn(shape, generator=generator))
                continue
            bound = eval(self.bound, {}, sizes)
            low, high = {"least": (0, 1), "greatest": (bound - 1, bound)}.get(integers, (0, bound))
            tensors.append(torch.randint(low, high, shape, generator=generator))
        return tensors

    def __str__(self):
        return f"random_program({self.seed}): {self.signatures}, {self.assume}\n{self.source}"


def random_program(seed):
    rng = random.Random(seed)
    while True:
        start = _signature(seed, rng)
        witness = dict(zip("bnd", rng.choice([rng.sample([2, 3, 4, 5], 3)] * 4 + [[4, 4, 4]])))
        if start.sizes and start.admits(witness):
            break
    plain = len(start.inputs) == 1 and rng.random() < 0.4
    families = [family for family in FAMILIES if not (plain and family in PAIRING)]
    writer = _Writer(rng, dict(zip(start.inputs, start.arguments(witness))), families)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        body = writer.body(rng.randint(3, 6))
    return RandomProgram(
        seed, start.inputs, start.bound, start.assume, tuple(body), frozenset(writer.families)
    )


def _signature(seed, rng):
    def axes(rank):
        chosen = rng.sample(_AXES, rank)
        return tuple(chosen if len(set(chosen)) == rank or rng.random() < 0.15 else axes(rank))

    inputs = {"x": axes(rng.choice([1, 2, 2, 2, 3, 3, 3, 4]))}
    for name in rng.choice([(), (), (), ("y",), ("y",), ("ids",), ("y", "z"), ("y", "ids")]):
        related = rng.random() < 0.6 and name != "ids"
        inputs[name] = inputs["x"][-rng.randint(1, 4) :] if related else axes(rng.randint(1, 2))
    bound = rng.choice(inputs["x"])
    names = sorted(set("".join(map("".join, inputs.values()))) & set("bnd")) or ["n"]
    assume = {
        rng.choice(_ASSUMPTIONS).format(rng.choice(names), rng.choice(names))
        for _ in range(rng.choice([0, 0, 1, 1, 2]))
    }
    assume = [text for text in sorted(assume) if "ids" not in inputs or not text.endswith(">= 0")]
    return RandomProgram(seed, inputs, bound, tuple(assume), (), frozenset())


class _Writer:
    """Holds the tensors that the statements so far give at the witness sizes."""

    def __init__(self, rng, tensors, allowed):
        self.rng, self.tensors, self.allowed, self.families = rng, tensors, allowed, set()

    def body(self, length):
        lines, count = [], 0
        while count < length:
            result, roll = f"v{count}", self.rng.random()
            if roll < 0.12:
                statement, families = self._branch(result)
            elif roll < 0.135:
                statement, families = [f"assert {self._filled(TESTS)}"], {"assert"}
            else:
                family = self.rng.choice(self.allowed)
                statement, families = self._statement(family, result), {family}
            if statement and (tensors := self._tried(statement, result)):
                self.tensors, count = tensors, count + 1
            elif statement and count > 1 and "assert" not in families and self.rng.random() < 0.03:
                self.families |= families
                return [*lines, *statement, "return x"]
            else:
                continue
            lines, self.families = lines + statement, self.families | families
            if self._multiplies_batches(statement):
                self.families.add("broadcast")
        names = self._reals()
        returned = dict.fromkeys([names[-1], *self.rng.sample(names, min(2, len(names)))])
        return [*lines, f"return {', '.join(returned)}"]

    def _multiplies_batches(self, statement):
        """A product of two batches of matrices broadcasts their leading axes."""
        pairs = re.findall(r"(\w+) @ (\w+)", " ".join(statement))
        return any(
            a != b and b in self.tensors and min(self.tensors[x].dim() for x in (a, b)) > 2
            for a, b in pairs
        )

    def _reals(self):
        return [name for name in self.tensors if name != "ids"]

    def _statement(self, family, result):
        """The first of a few tries that runs, so that demanding families are not rare."""
        for _ in range(4):
            usable = [x for x in FAMILIES[family] if "ids" in self.tensors or "{ids}" not in x]
            if "ids" in self.tensors and self.rng.random() < 0.4:
                usable = [x for x in usable if "{ids}" in x] or usable
            template = self.rng.choice(usable)
            if "{v}" not in template and "write" not in family:
                template = "{v} = " + template
            statement = [self._filled([template], result)]
            if self._tried(statement, result):
                break
        return statement

    def _branch(self, result):
        families = [self.rng.choice(self.allowed) for _ in range(2)]
        (then,), (otherwise,) = sides = [self._statement(family, result) for family in families]
        if (result in then) != (result in otherwise):
            otherwise = f"{result} = {self._reals()[-1]}" if result in then else "pass"
            families.pop()
        elif not all(self._tried(side, result) for side in sides):
            return None, set()
        lines = [f"if {self._filled(TESTS)}:", f"    {then}", "else:", f"    {otherwise}"]
        return lines, {"branch", *families}

    def _tried(self, statement, result):
        """The tensors after `statement`, unless it raises or makes one that is of no use."""
        tensors = {name: x.clone() for name, x in self.tensors.items()}
        try:
            exec("\n".join(statement), _namespace(), tensors)
        except Exception:
            return None
        tensors.pop("_", None)
        made = tensors.get(result, tensors["x"])
        useful = 0 < made.numel() <= _MOST_ELEMENTS and made.dim() <= 5
        return tensors if useful and made.is_floating_point() else None

    def _filled(self, templates, result=""):
        rng, names = self.rng, self._reals()
        x = names[-1] if rng.random() < 0.7 else rng.choice(names)
        y = rng.choice([name for name in names if name != x or rng.random() < 0.1] or names)
        shape = (1, 1, 1, *self.tensors[x].shape)

        def dimension(name):
            rank = max(1, self.tensors[name].dim())
            return rng.randrange(-rank, rank)

        d, e, other = dimension(x), dimension(x), rng.choice(names)
        rank = self.tensors[x].dim()
        any_size = f"{other}.shape[{dimension(other)}]"
        fields = {
            "v": result, "x": x, "y": y, "z": rng.choice(names), "ids": "ids",
            "d": d, "e": e, "f": dimension(y), "n": f"{x}.shape[{d}]", "m": f"{x}.size({e})",
            "s": rng.choice([any_size, any_size, any_size, f"({any_size} - 1)", "2", "3"]),
            "k": rng.randint(1, 3), "j": rng.randint(1, 3), "p": rng.randint(0, 1),
            "i": rng.randint(-2, 2), "keep": rng.random() < 0.5, "c1": shape[-2], "c2": shape[-3],
            "order": tuple(rng.sample(range(rank), rank)),
        }  # fmt: skip
        parts = rng.choices(SUBSCRIPTS, k=rng.randint(1, max(1, min(rank, 3))))
        at = ", ".join(["..."] * (rng.random() < 0.25) + parts).format(**fields)
        return rng.choice(templates).format(at=at, **fields)
