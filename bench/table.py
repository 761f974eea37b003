"""Rows of results, and the Markdown table that shows them."""

import math
import statistics
from dataclasses import dataclass

HEADINGS = ("Measurement", "Median", "p99", "Runs", "Ratio", "Target", "Met", "Notes")


@dataclass(frozen=True)
class Series:
    name: str
    samples: list[float]
    unit: str = "ms"

    @property
    def median(self) -> float:
        return statistics.median(self.samples)

    @property
    def p99(self) -> float:
        """By nearest rank, so with fewer than 100 samples it is the worst."""
        return sorted(self.samples)[math.ceil(0.99 * len(self.samples)) - 1]


@dataclass(frozen=True)
class Row:
    series: Series
    beside: Series | None = None
    at_most: float | None = None  # a ratio if there is something beside it, else in its own unit
    notes: str = ""
    at_least: float | None = None

    def verdict(self, figure: float, unit: str) -> tuple[str, str]:
        if self.at_most is not None:
            return f"<= {self.at_most:.3g} {unit}", "yes" if figure <= self.at_most else "NO"
        if self.at_least is not None:
            return f">= {self.at_least:.3g} {unit}", "yes" if figure >= self.at_least else "NO"
        return "", ""

    def cells(self) -> tuple[str, ...]:
        series = self.series
        figure, unit = series.median, series.unit
        if self.beside:
            figure, unit = figure / self.beside.median, "x"
        several = len(series.samples) > 1
        return (
            series.name,
            f"{rounded(series.median)} {series.unit}",
            f"{rounded(series.p99)} {series.unit}" if several else "",
            str(len(series.samples)),
            f"{figure:.{3 if figure < 0.1 else 2}f} x {self.beside.name}" if self.beside else "",
            *self.verdict(figure, unit),
            self.notes,
        )


def rounded(value: float) -> str:
    return f"{value:.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def render(rows: list[Row]) -> str:
    lines = [HEADINGS, *(row.cells() for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, tuple("-" * width for width in widths))
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
