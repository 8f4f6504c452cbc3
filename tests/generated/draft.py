"""A term under construction: typed wires, the nodes between them, and their assembly."""

from dataclasses import dataclass
from fractions import Fraction

from tests.generated.world import insist
from weaves.spec import operators as op
from weaves.spec.arrays import REAL, Array
from weaves.spec.conditions import at_most
from weaves.spec.nodes import Broadcast, Compose, Operand, Product, Rearrange, Weave, Weight
from weaves.spec.sizes import Size, Var
from weaves.spec.strides import Route

# How far floating point can be trusted on a wire. A step function may read only an EXACT one, and
# a fast-growing function only a FRESH one, or rounding alone would part runtime and semantics.
ROUNDED, EXACT, FRESH = range(3)


@dataclass(eq=False)
class Wire:
    array: Array
    quality: int
    final: bool = False
    """It is an output and nothing reads it, since its machine format is coarse."""

    @property
    def shape(self):
        return self.array.shape

    @property
    def datatype(self):
        return self.array.datatype

    @property
    def kind(self):
        return self.array.datatype.kind


@dataclass
class Read:
    """A wire as an operand."""

    wire: Wire
    targets: tuple = ()
    index_map: tuple = ()


class Draft:
    """`given` wires come first among the inputs. An `extensible` draft may add more."""

    def __init__(self, world, given=(), extensible=True, depth=0):
        self.world, self.rng, self.extensible, self.depth = world, world.rng, extensible, depth
        self.inputs = [Wire(wire.array, wire.quality) for wire in given]
        self.edges = []

    @property
    def wires(self):
        made = [wire for _, _, outputs in self.edges for wire in outputs]
        return [wire for wire in self.inputs + made if not wire.final]

    def unread(self):
        read = {wire for _, inputs, _ in self.edges for wire in inputs}
        return [wire for _, _, outputs in self.edges for wire in outputs if wire not in read]

    def add(self, node, inputs, qualities):
        insist(all(self.world.affordable(array.shape) for array in node.cod))
        outputs = [Wire(array, quality) for array, quality in zip(node.cod, qualities, strict=True)]
        self.edges.append((node, list(inputs), outputs))
        return outputs

    def pick(self, suits=lambda wire: True):
        """A wire that `suits`, most often the newest, so that terms grow deep."""
        choices = [wire for wire in self.wires if suits(wire)]
        insist(choices)
        return choices[-1] if self.world.chance(0.75) else self.rng.choice(choices)

    def source(self, array):
        """A fresh wire of just this type: an input or a weight."""
        low, high = array.datatype.low, array.datatype.high
        insist(self.world.affordable(array.shape))
        insist(low is None or high is None or self.world.knows(at_most(low, high), anywhere=True))
        if not self.extensible or self.world.chance(0.25):
            return self.weight(array)
        self.inputs.append(Wire(array, FRESH))
        return self.inputs[-1]

    def weight(self, array):
        world = self.world
        same = [w for w, repeats in world.weights if (w.array, repeats) == (array, world.repeats)]
        if same and world.chance(0.7):
            return self.add(same[0], [], [FRESH])[0]
        name = "h.*." * len(world.repeats) + f"w{next(world.serials)}"
        initial = self.rng.choice(("zeros", "ones", "normal", "uniform"))
        trainable = array.datatype.kind == "real" and world.chance(0.9)
        weight = Weight(Var(name), array, initial if trainable else "zeros", trainable=trainable)
        world.weights.append((weight, world.repeats))
        return self.add(weight, [], [FRESH])[0]

    def obtain(self, shape, datatype=REAL, quality=ROUNDED):
        """A wire of `shape` and of the kind of `datatype`, an old one if possible."""
        old = [w for w in self.wires if (w.shape, w.kind) == (shape, datatype.kind)]
        old = [wire for wire in old if wire.quality >= quality]
        if old and self.world.chance(0.6):
            return self.rng.choice(old)
        return self.source(Array(datatype, shape))

    def weave(self, tiles, targets):
        """`targets` at random places among `tiles`, in any order."""
        rank = len(tiles) + len(targets)
        places = self.rng.sample(range(rank), len(targets))
        rest, at = iter(tiles), dict(zip(places, targets))
        return Weave(tuple(at[i] if i in at else next(rest) for i in range(rank)), tuple(places))

    def root(self, operator, degree, reads, quality, outputs=None):
        """Add a broadcast operator. Its results are no better than `quality` or its operands."""
        operands = tuple(
            Operand(read.wire.datatype, Weave(read.wire.shape, read.targets), read.index_map)
            for read in reads
        )
        node = Broadcast(operator, degree, operands, tuple(outputs or [Weave(degree)]))
        quality = min([quality, *(read.wire.quality for read in reads)])
        qualities = [
            quality if a.datatype.kind == "real" else max(quality, EXACT) for a in node.cod
        ]
        return self.add(node, [read.wire for read in reads], qualities)[0]

    def constant(self, value):
        if type(value) is int:
            value = Size.of(value)
        return self.root(op.Constant(value), (), [], FRESH)

    def reindex(self, wire, *steps):
        return self.root(op.Identity(), steps[0].dom, [Read(wire, (), steps)], FRESH)

    def transpose(self, wire, order):
        picks = tuple(order.index(i) for i in range(len(order)))
        return self.reindex(wire, Route.picking(tuple(wire.shape[i] for i in order), picks))

    def cast(self, wire, kind, machine=None):
        return self.root(op.Cast(kind, machine), wire.shape, [Read(wire)], FRESH)

    def pointwise(self, function, *arguments, quality=ROUNDED):
        """`function` of wires and numbers, broadcast from the right as in NumPy."""
        wires = [x if isinstance(x, Wire) else self.constant(x) for x in arguments]
        degree = max((wire.shape for wire in wires), key=len)
        reads = []
        for wire in wires:
            picks = tuple(range(len(degree) - len(wire.shape), len(degree)))
            route = () if wire.shape == degree else (Route(degree, wire.shape, picks),)
            reads.append(Read(wire, (), route))
        return self.root(op.Elementwise(function), degree, reads, quality)

    def einsum(self, operands, output):
        """`operands` pairs each wire with a letter for each of its axes."""
        axes = {c: axis for wire, letters in operands for c, axis in zip(letters, wire.shape)}
        summed = [letter for letter in axes if letter not in output]
        degree, reads, labels = tuple(axes[letter] for letter in output), [], []
        insist(self.world.elements(tuple(axes.values()) + self.world.around) <= 600)
        for wire, letters in operands:
            targets = tuple(i for i, letter in enumerate(letters) if letter in summed)
            picks = tuple(output.index(letter) for letter in letters if letter in output)
            whole = picks == tuple(range(len(degree)))
            reads.append(Read(wire, targets, () if whole else (Route.picking(degree, picks),)))
            labels.append(tuple(summed.index(letters[i]) for i in targets))
        return self.root(op.Contract(tuple(labels)), degree, reads, EXACT)

    def over(self, operator, wire, targets, quality=ROUNDED):
        """A reduction, softmax or normalisation over the axes of `wire` at `targets`."""
        weave = Weave(wire.shape, tuple(targets))
        outputs = None if isinstance(operator, op.Reduce | op.Categorical) else [weave]
        return self.root(operator, weave.tiled_shape, [Read(wire, weave.targets)], quality, outputs)

    def real(self, wire):
        return wire if wire.kind == "real" else self.cast(wire, "real")

    def bounded(self, wire):
        """`wire`, squashed unless it is known to be small."""
        return wire if wire.quality == FRESH else self.pointwise("tanh", wire)

    def positive(self, wire):
        """A wire made of `wire` that stays clear of 0."""
        return self.pointwise("add", self.pointwise("abs", wire), Fraction(1, 2))

    def fitted(self, wire, shape):
        """`wire` as reals of `shape`: summed over the axes that it lacks, repeated over the new."""
        wire, free, picks, summed = self.real(wire), list(shape), [], []
        for i, axis in enumerate(wire.shape):
            if axis in free:
                picks.append(free.index(axis))
                free[picks[-1]] = None
            else:
                summed.append(i)
        if summed:
            wire = self.over(op.Reduce("sum"), wire, summed, EXACT)
        return wire if wire.shape == shape else self.reindex(wire, Route.picking(shape, (*picks,)))

    def finish(self, outputs):
        """The term: layers of nodes side by side, with rearrangements between them."""
        layers = []
        for edge in self.edges:
            made = [wire for _, _, wires in layers[-1] for wire in wires] if layers else None
            if made is None or any(wire in made for wire in edge[1]) or self.world.chance(0.3):
                layers.append([])
            layers[-1].append(edge)
        parts, live = [], self.inputs
        for i, layer in enumerate(layers):
            later = {w for rest in layers[i + 1 :] for _, wires, _ in rest for w in wires}
            kept = [wire for wire in live if wire in later or wire in outputs]
            if kept:
                passed = _wiring(kept, kept), kept, kept
                layer.insert(self.rng.randint(0, len(layer)), passed)
            wanted = [wire for _, wires, _ in layer for wire in wires]
            parts += [_wiring(live, wanted)] if wanted != live else []
            side = tuple(node for node, _, _ in layer)
            parts.append(side[0] if len(side) == 1 else Product(side))
            live = [wire for _, _, wires in layer for wire in wires]
        parts += [_wiring(live, outputs)] if list(outputs) != live or not parts else []
        return parts[0] if len(parts) == 1 else Compose(tuple(parts))


def _wiring(have, want):
    return Rearrange(tuple(wire.array for wire in have), tuple(map(have.index, want)))
