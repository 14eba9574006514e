"""Draws the chart of docs/performance.md."""
import statistics
from pathlib import Path
from typing import Mapping, Sequence

WIDTH, LEFT, TOP, ROW = 720, 170, 44, 22


def draw_ratios(path: Path, title: str, rows: Mapping[str, Sequence[float]]) -> None:
    """A bar for each median, with a line from the lowest round to the highest."""
    most = int(max(max(ratios) for ratios in rows.values())) + 1
    bottom = TOP + ROW * len(rows)

    def x(ratio: float) -> int:
        return int(LEFT + ratio / most * (WIDTH - LEFT - 50))

    parts = [f'<rect width="100%" height="100%" fill="white"/><text x="12" y="24" font-weight="bold">{title}</text>']
    for step in range(1, most + 1):
        parts.append(f'<path d="M{x(step)} {TOP - 4}V{bottom}" stroke="{"#555" if step == 1 else "#ddd"}"/>'
                     f'<text x="{x(step)}" y="{bottom + 16}" text-anchor="middle">{step}x</text>')
    for number, (name, ratios) in enumerate(rows.items()):
        y, median = TOP + ROW * number, statistics.median(ratios)
        parts.append(f'<text x="{LEFT - 8}" y="{y + 13}" text-anchor="end">{name}</text>'
                     f'<rect x="{LEFT}" y="{y}" width="{x(median) - LEFT}" height="16" fill="#6aa5d8"/>'
                     f'<path d="M{x(min(ratios))} {y + 8}H{x(max(ratios))}" stroke="black"/>'
                     f'<text x="{x(max(ratios)) + 6}" y="{y + 13}">{median:.1f}x</text>')
    path.write_text("\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom + 28}" '
                               'font-family="sans-serif" font-size="13">', *parts, "</svg>\n"]))
