"""What every benchmark reports, and its Markdown table."""

from dataclasses import dataclass

VERDICTS = {True: "yes", False: "**no**", None: ""}


@dataclass(frozen=True)
class Row:
    """`met` is None where there is no target, or nothing was measured."""

    what: str
    figure: str
    baseline: str = ""
    target: str = ""
    met: bool | None = None


def without_data(what):
    return Row(what, "not measured: the public data sets are not in ../shared/data")


def print_table(rows):
    print("| What | Figure | Baseline | Target | Met |\n|---|---|---|---|---|")
    for row in rows:
        cells = (row.what, row.figure, row.baseline, row.target, VERDICTS[row.met])
        print("| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in cells) + " |")
