"""Summarises a CSV of sales by region, as a Markdown table."""

import argparse
import csv
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from pathlib import Path


@dataclass(frozen=True)
class Sale:
    region: str
    units: int
    revenue: Decimal


def read_sales(path: Path) -> Iterator[Sale]:
    with path.open(newline="", encoding="utf-8") as file:
        rows = csv.DictReader(file, restval="")
        for row in rows:
            try:
                units = int(row["units"])
                yield Sale(row["region"], units, units * Decimal(row["unit_price"]))
            except (KeyError, ValueError, InvalidOperation):
                sys.exit(f"{path}, line {rows.line_num}: expected a region, units and a unit_price")


def table_row(title: str, sales: list[Sale]) -> str:
    units = sum(sale.units for sale in sales)
    revenue = sum(sale.revenue for sale in sales)
    return f"| {title} | {len(sales)} | {units} | {revenue:,.2f} |"


def report(sales: list[Sale]) -> str:
    by_region: dict[str, list[Sale]] = defaultdict(list)
    for sale in sales:
        by_region[sale.region].append(sale)
    lines = [
        "# Sales by region",
        "",
        "| Region | Orders | Units | Revenue |",
        "|---|--:|--:|--:|",
        *(table_row(region, by_region[region]) for region in sorted(by_region)),
        table_row("**Total**", sales),
    ]
    return "\n".join(lines) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sales", type=Path, help="the CSV to read")
    parser.add_argument("report", type=Path, help="the Markdown file to write")
    args = parser.parse_args()
    sales = list(read_sales(args.sales))
    args.report.write_text(report(sales), encoding="utf-8")
    print(f"Summarised {len(sales)} orders in {args.report}")


if __name__ == "__main__":
    main()
