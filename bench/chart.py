"""A bar for each ratio that has a target, as a share of that target, in SVG."""

from html import escape

from table import Row

WIDTH, LABELS, STEP, TOP = 920, 350, 24, 34
TARGET, LONGEST = 170, 2.2  # the width of a bar that just meets its target, and the most targets
STYLE = """<style>
text { font: 13px sans-serif; fill: #24292f }
.met { fill: #2f7d4f } .missed { fill: #c2571a } line { stroke: #24292f; stroke-dasharray: 3 }
</style>"""


def bar(row: Row, y: int) -> str:
    assert row.beside
    ratio = row.series.median / row.beside.median
    share = ratio / row.at_most if row.at_most else (row.at_least or 0) / ratio
    width = min(share, LONGEST) * TARGET
    bound = f"≤ {row.at_most:.3g}" if row.at_most else f"≥ {row.at_least:.3g}"
    return (
        f'<text x="{LABELS - 8}" y="{y + 13}" text-anchor="end">{escape(row.series.name)}</text>'
        f'<rect class="{"met" if share <= 1 else "missed"}" x="{LABELS}" y="{y}" '
        f'width="{width:.0f}" height="16"/>'
        f'<text x="{LABELS + max(width, TARGET) + 8:.0f}" y="{y + 13}">'
        f"{ratio:.{2 if ratio >= 0.1 else 3}f} x {escape(row.beside.name)} ({bound})</text>"
    )


def draw(rows: list[Row]) -> str:
    shown = [row for row in rows if row.beside and (row.at_most or row.at_least)]
    height, line = TOP + STEP * len(shown) + 8, LABELS + TARGET
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}">',
        STYLE,
        '<rect width="100%" height="100%" fill="#fff"/>',
        f'<text x="{line}" y="18" text-anchor="middle">the target: shorter is better</text>',
        *(bar(row, TOP + STEP * number) for number, row in enumerate(shown)),
        f'<line x1="{line}" x2="{line}" y1="{TOP - 8}" y2="{height - 4}"/>',
        "</svg>\n",
    ]
    return "\n".join(parts)
