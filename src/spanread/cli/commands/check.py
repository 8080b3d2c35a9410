"""`spanread check`: faults in data, by record."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import spanread
from spanread.cli.data_options import (
    count_option,
    data_argument,
    data_options,
    empty_negatives_option,
    json_option,
    questions_option,
)
from spanread.cli.terminal import printable
from spanread.data.findings import Kind
from spanread.errors import DataError

if TYPE_CHECKING:
    from spanread.api.check import Report

_SHOWN = 50


@click.command("check")
@data_argument
@click.option("--base", metavar="MODEL", help="Find the answers that this model could never give.")
@count_option("--window", help="With --base: tokens in a window.")
@count_option("--overlap", help="With --base: tokens that windows share.")
@count_option("--max-answer-tokens", help="With --base: the longest answer.")
@click.option("--all", "every", is_flag=True, help="List every finding, not only the first few.")
@json_option
@click.option("--strict", is_flag=True, help="Exit 1 if there is a problem that was not repaired.")
@empty_negatives_option
@questions_option
@data_options
def command(
    data: tuple[Path, ...], every: bool, as_json: bool, strict: bool, **options: Any
) -> None:
    """Report wrong labels, duplicates and leaks, and describe the data.

    \b
    Examples:
      spanread check train.json dev.json
      spanread check nbme/ --corrections fixes.csv --base deepset/tinyroberta-squad2
    """
    report = spanread.check(data, **options)
    if as_json:
        click.echo(json.dumps(report.to_dict(), ensure_ascii=False))
    else:
        click.echo(printable("\n".join([*_statistics(report.figures), *_findings(report, every)])))
    if bad := [finding for finding in report.findings if finding.kind is Kind.UNREADABLE]:
        raise DataError(
            f"{len(bad):,} of the records cannot be read. {bad[0].where}: {bad[0].detail}"
        )
    if strict and report.problems:
        click.get_current_context().exit(1)


def _statistics(figures: dict[str, Any]) -> Iterator[str]:
    yield (
        "Examples: {examples:,} ({unlabelled:,} unlabelled). Documents: {documents:,}. "
        "Distinct questions: {questions:,}."
    ).format(**figures)
    if figures["positive_share"] is not None:
        yield (
            "Positives: {positive_share:.1%} ({positives:,} with an answer, {negatives:,} without)."
        ).format(**figures)
    if positions := figures["right_choices"]:
        counts = ", ".join(f"{position}: {count:,}" for position, count in positions.items())
        yield f"Right choice by position: {counts}."
    if reach := figures.get("reach"):
        yield (
            "Out of reach: {share:.1%} ({out_of_reach:,} of {answers:,} located answers), with "
            "windows of {window} tokens, an overlap of {overlap} and {longest}."
        ).format(**reach, longest=_longest(reach["max_answer_tokens"]))
    yield f"\n{'Length in characters':22}{'min':>9}{'median':>9}{'95%':>9}{'max':>9}"
    for name, spread in figures["lengths"].items():
        yield f"  {name:20}" + "".join(f"{length:>9,}" for length in spread.values())


def _longest(tokens: int | None) -> str:
    return f"answers of up to {tokens}" if tokens else "the tag head, whose answers have any length"


def _findings(report: "Report", every: bool) -> Iterator[str]:
    for kind in Kind:
        if found := [finding for finding in report.findings if finding.kind is kind]:
            yield f"\n{kind.counted(len(found))}"
            shown = found if every else found[:_SHOWN]
            yield from (f"  {finding.id}: {finding.detail} ({finding.where})" for finding in shown)
            if len(found) > len(shown):
                yield f"  and {len(found) - len(shown):,} more, which --all lists"
    repaired = len(report.findings) - len(report.problems)
    yield f"\nRepaired on loading: {repaired:,}. Problems left: {len(report.problems):,}."
