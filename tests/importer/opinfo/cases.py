"""One call of one operation, and the ways of varying it."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import torch


@dataclass(frozen=True)
class Case:
    """`layouts` says, for each tensor by position, which view the traced function makes of it.

    `symbolic` is "" for literal sizes; "shared" gives equal sizes one name, "apart" gives each axis
    its own, and "all" makes the integer arguments symbolic too.
    """

    spelling: str
    function: Callable
    args: tuple
    kwargs: dict = field(default_factory=dict)
    layouts: tuple[str, ...] = ()
    symbolic: str = ""

    @property
    def tensors(self):
        return [x for x in leaves((self.args, self.kwargs)) if isinstance(x, torch.Tensor)]

    def mapped(self, change):
        """With `change(leaf)` for each leaf of the arguments."""
        args, kwargs = mapped(change, (self.args, self.kwargs))
        return replace(self, args=args, kwargs=kwargs)

    def __str__(self):
        layouts = iter(self.layouts)

        def shown(leaf):
            if not isinstance(leaf, torch.Tensor):
                return leaf
            text = f"{str(leaf.dtype)[6:]}{list(leaf.shape)}".replace(" ", "")
            if leaf.dtype == torch.int64 and leaf.numel():
                text += f"<{leaf.min()}..{leaf.max()}>"
            return _Text(f"{text}:{layout}" if (layout := next(layouts, "")) else text)

        case = self.mapped(shown)
        arguments = [*map(repr, case.args), *(f"{k}={v!r}" for k, v in case.kwargs.items())]
        return f"{self.spelling}({', '.join(arguments)})" + (
            f" symbolic={self.symbolic}" if self.symbolic else ""
        )


class _Text(str):
    __repr__ = str.__str__


def leaves(tree):
    if isinstance(tree, dict | list | tuple):
        for item in tree.values() if isinstance(tree, dict) else tree:
            yield from leaves(item)
    else:
        yield tree


def mapped(change, tree):
    if isinstance(tree, dict):
        return {key: mapped(change, item) for key, item in tree.items()}
    if isinstance(tree, list | tuple):
        return (list if isinstance(tree, list) else tuple)(mapped(change, item) for item in tree)
    return change(tree)


def _reversed(x):
    return x.permute(tuple(reversed(range(x.dim()))))


LAYOUTS = {
    "": (lambda x: x, lambda x: x),
    "reversed": (_reversed, _reversed),
    "transposed": (lambda x: x.transpose(-1, -2), lambda x: x.transpose(-1, -2)),
    "channels_last": (lambda x: x.movedim(1, -1), lambda x: x.movedim(-1, 1)),
    "stepped": (lambda x: torch.stack([x, x], -1), lambda x: x[..., 1]),
    "expanded": (lambda x: x.unsqueeze(0)[:, :1][0], None),
}  # fmt: skip
"""For each layout: from a tensor to the contiguous one that is passed in, and the view back."""
_LEAST_RANK = {"reversed": 2, "transposed": 2, "channels_last": 3, "expanded": 1}


def stored(tensor, layout):
    """The contiguous input that holds `tensor`, and the function that views it as `layout`."""
    store, view = LAYOUTS[layout]
    length = tensor.shape[:1]
    base = store(tensor).clone(memory_format=torch.contiguous_format)
    return base, view or (lambda x: x.expand(*length, *x.shape[1:]))


def strided(case, rng: random.Random):
    def choice(tensor):
        return rng.choice([name for name in LAYOUTS if tensor.dim() >= _LEAST_RANK.get(name, 0)])

    return replace(case, layouts=tuple(map(choice, case.tensors)))


def symbolic(case, rng):
    return replace(case, symbolic=rng.choice(["shared", "apart", "all"]))


def mutated(case, rng):
    """With another shape for one tensor or for several, or with another dtype or integer."""
    everything = list(leaves((case.args, case.kwargs)))
    tensors = [i for i, x in enumerate(everything) if isinstance(x, torch.Tensor)]
    integers = [i for i, x in enumerate(everything) if type(x) is int and abs(x) < 100]
    kinds = ["shape"] * 5 + ["size", "size", "dtype"] if tensors else []
    kind = rng.choice(kinds + ["integer"] * 2 * bool(integers) or ["nothing"])
    if kind == "integer":
        at = rng.choice(integers)
        everything[at] = rng.choice([everything[at] + 1, everything[at] - 1, 0, 1, -1, 5])
    elif kind == "dtype":
        at = rng.choice(tensors)
        dtypes = [torch.float32, torch.float64, torch.int64, torch.bool]
        everything[at] = everything[at].to(rng.choice(dtypes))
    elif kind == "shape":
        at = rng.choice(tensors)
        everything[at] = _refilled(everything[at], _near(list(everything[at].shape), rng))
    elif kind == "size":
        old = rng.choice([size for at in tensors for size in everything[at].shape] or [1])
        new = rng.choice([0, 1, 1, 2, old + 1])
        for at in tensors:
            shape = [new if size == old else size for size in everything[at].shape]
            everything[at] = _refilled(everything[at], shape)
    changed = iter(everything)
    return case.mapped(lambda _: next(changed))


def _near(shape, rng):
    move = rng.choice(["resize"] * 4 + ["drop", "add", "swap"]) if shape else "add"
    at = rng.randrange(len(shape) + (move == "add"))
    if move == "resize":
        shape[at] = rng.choice([0, 1, 1, shape[at] + 1, max(0, shape[at] - 1), 2 * shape[at]])
    elif move == "drop":
        del shape[at]
    elif move == "add":
        shape.insert(at, rng.choice([1, 1, 2]))
    else:
        shape[at], shape[at - 1] = shape[at - 1], shape[at]
    return shape


def _refilled(tensor, shape):
    """A tensor of `shape` with the elements of `tensor`, which stay in its domain."""
    flat = tensor.reshape(-1) if tensor.numel() else tensor.new_ones(1)
    return flat[torch.arange(math.prod(shape)) % len(flat)].reshape(shape)
