"""`weaves check`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from weaves.checker.report import Report
from weaves.cli import options, output
from weaves.cli.output import Status
from weaves.cli.targets import Refusal, Subject, load_all
from weaves.spec.errors import BadInput, WeavesError
from weaves.spec.expressions import local_size, parse_condition
from weaves.spec.naming import Names
from weaves.spec.sizes import Size


class Solver(StrEnum):
    AUTO = "auto"
    Z3 = "z3"


@dataclass(frozen=True)
class Checked:
    name: str
    report: Report


@dataclass(frozen=True)
class Premises:
    """The --assume and --size options that go to one subject."""

    assume: list[str]
    sizes: dict[str, int]


def check(
    targets: Annotated[
        list[str],
        typer.Argument(
            metavar="TARGET",
            help="file.py:name, module:name, a file or folder, term.json, a library model such as "
            "gpt2, or a checkpoint's hub id or folder. Loading Python runs it.",
        ),
    ],
    assume: options.Assume = None,
    size: options.Sizes = None,
    as_json: options.Json = False,
    solver: Annotated[
        Solver, typer.Option("--solver", help="With z3, every obligation goes to Z3 alone.")
    ] = Solver.AUTO,
    emit_smt: Annotated[
        Path | None,
        typer.Option("--emit-smt", metavar="DIR", help="Write the obligations as SMT-LIB."),
    ] = None,
) -> None:
    """Prove terms well formed, or show sizes that break them."""
    with output.refusals(as_json):
        given = Premises(assume or [], options.parse_sizes(size))
        found = [each for target in dict.fromkeys(targets) for each in load_all(target)]
        shares = _share_out(given, found)
    results: list[Checked | Refusal] = []
    with output.progress_bar("checking") as advance:
        for number, (each, premises) in enumerate(zip(found, shares)):
            advance(f"checking {each.name}", number, len(found))
            folder = emit_smt
            if folder and len(found) > 1:
                folder /= f"{number + 1}-" + re.sub(r"[^\w.-]+", "-", each.name)[-60:]
            results.append(_check(each, premises, solver, folder))
    _print(results, as_json)
    raise typer.Exit(_overall(results))


def _check(
    subject: Subject | Refusal, premises: Premises, solver: Solver, emit_smt: Path | None
) -> Checked | Refusal:
    from weaves.checker import verify
    from weaves.models.sizing import at_sizes

    if isinstance(subject, Refusal):
        return subject
    try:
        model, assume = at_sizes(subject.model, premises.sizes, premises.assume)
        report = verify.check(model, assume=assume, solver=solver.value, emit_smt=emit_smt)
    except WeavesError as error:
        return Refusal(subject.name, f"{subject.name}: {error}")
    return Checked(subject.name, report)


def _share_out(given: Premises, found: Sequence[Subject | Refusal]) -> list[Premises]:
    """Among several terms, each option goes to those that have all the sizes that it names."""
    if len(found) == 1:
        return [given]
    needs = {text: _names_in(text) for text in given.assume}
    known = [_sizes_of(each) for each in found]
    if all(isinstance(each, Subject) for each in found):
        for text, names in [*needs.items(), *((f"{n}={v}", {n}) for n, v in given.sizes.items())]:
            if not any(names <= sizes for sizes in known):
                raise BadInput(f"none of these terms has all the sizes that `{text}` names")
    return [
        Premises(
            [text for text, names in needs.items() if names <= sizes],
            {name: value for name, value in given.sizes.items() if name in sizes},
        )
        for sizes in known
    ]


def _names_in(assumption: str) -> set[str]:
    names: set[str] = set()

    def note(name: str) -> Size:
        names.add(name)
        return local_size(name)

    parse_condition(assumption, note)
    return names


def _sizes_of(subject: Subject | Refusal) -> set[str]:
    if isinstance(subject, Refusal):
        return set()
    names = Names(subject.model.term.node)
    return {name for var in names.sizes for name in (names(var), var.name)}


def _status(result: Checked | Refusal) -> Status:
    return Status.BAD_INPUT if isinstance(result, Refusal) else Status.of(result.report.verdict)


_GRAVEST_FIRST = (Status.BAD_INPUT, Status.REFUTED, Status.UNKNOWN, Status.VERIFIED)


def _overall(results: Sequence[Checked | Refusal]) -> Status:
    return min(map(_status, results), key=_GRAVEST_FIRST.index)


def _word(status: Status) -> str:
    return status.name.lower().replace("_", " ")


def _document(result: Checked | Refusal) -> dict[str, Any]:
    fields = {"error": result.message} if isinstance(result, Refusal) else result.report.to_json()
    return {"target": result.name, **fields}


def _print(results: Sequence[Checked | Refusal], as_json: bool) -> None:
    for result in results:
        if isinstance(result, Refusal):
            output.show_error(result.message)
        elif not as_json:
            output.show(result.name, style="bold")
            output.show_report(result.report.render())
            if len(results) > 1:
                output.show("")
    if as_json and len(results) == 1:
        output.show_json(_document(results[0]))
    elif as_json:
        reports = [_document(result) for result in results]
        output.show_json({"verdict": _word(_overall(results)), "reports": reports})
    elif len(results) > 1:
        statuses = [_status(result) for result in results]
        counts = {status: statuses.count(status) for status in reversed(_GRAVEST_FIRST)}
        output.show(", ".join(f"{n} {_word(status)}" for status, n in counts.items() if n))
