"""The entries of the specification, by label."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path


@dataclass(frozen=True)
class Entry:
    """`text` is Markdown; a rule's ends with a failing and a mended example."""

    label: str
    title: str
    text: str


@cache
def entries() -> dict[str, Entry]:
    page = Path(__file__).with_name("specification.md").read_text(encoding="utf-8")
    found = re.findall(r"^### \[([A-Z-]+)\] (.*?)\n(.*?)(?=^##+ |\Z)", page, re.M | re.S)
    return {label: Entry(label, title, text.strip()) for label, title, text in found}
