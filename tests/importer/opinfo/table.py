"""python -m tests.importer.opinfo.table writes docs/operations.md."""

from collections import defaultdict
from pathlib import Path

from tests.importer.opinfo.sweep import supported

PAGE = Path(__file__).parents[3] / "docs" / "operations.md"
_OWNERS = {"torch.nn.functional": "F", "torch.nn": "nn"}
_TEXT = """\
# Supported PyTorch operations

The importer follows these {count} operations, counting a function, its method and its in-place form
once. Each is listed because it agrees with eager PyTorch on a sample; [testing](testing.md) has the
full comparison. A form of a call that is not followed gives `unknown`, with the line and the
reason. So does any other operation, unless its signature is [declared](pytorch.md).

For those marked † shapes are checked, but the term does not compute the values.
`F` is `torch.nn.functional`. `python -m tests.importer.opinfo.table` writes this page.

| Operation | Spellings |
| --- | --- |
{rows}
"""


def spellings_by_operation():
    found = defaultdict(set)
    for _, reached in supported():
        for spelling, outcome in reached.items():
            owner, _, name = spelling.rpartition(".")
            private = name.startswith("_") and not name.endswith("__")
            if owner not in ("", "operator") and not private:
                mark = "†" * (outcome.kind == "shapes only")
                key = name if name.endswith("__") else name.removesuffix("_")
                found[key].add(f"`{_OWNERS.get(owner, owner)}.{name}`" + mark)
    return found


def page():
    found = spellings_by_operation()
    rows = (
        f"| `{name}` | {', '.join(sorted(found[name]))} |"
        for name in sorted(found, key=lambda name: (name.strip("_").lower(), name))
    )
    return _TEXT.format(count=len(found), rows="\n".join(rows))


if __name__ == "__main__":
    PAGE.write_text(page())
