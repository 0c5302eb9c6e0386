"""The picture of Pantile beside other tools."""

from __future__ import annotations

from collections.abc import Iterator

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .plots import COLOURS, TIMES, Section, duration, new_figure, plain
from .rows import Row, contests, shorten

PEER, NOTE = "#b8bec6", "#666666"
GAP = 1.5
"""The room of a contest's title, in bars."""

Contest = tuple[str, list[Row]]


def height_of(column: list[Contest]) -> float:
    return sum(len(rows) + GAP for _, rows in column)


def draw_contests(axes: Axes, column: list[Contest], height: float, room_for_settings: bool) -> None:
    """Each contest has its own scale, up to its slowest tool."""
    left = -0.05 - 0.033 * min(24, max(len(row["tool"]) for _, rows in column for row in rows))
    place = 0.0
    for title, rows in column:
        axes.text(left, place, shorten(title, 100 if room_for_settings else 52), va="center", fontweight="bold")
        for row in rows:
            place += 1
            length = row.seconds / max(other.seconds for other in rows)
            ratio = "" if row.is_ours else f"   {plain(row.seconds / rows[0].seconds)}{TIMES}"
            axes.barh(place, length, 0.74, color=COLOURS[0] if row.is_ours else PEER)
            axes.text(-0.02, place, shorten(row["tool"], 24), va="center", ha="right", fontsize=9)
            axes.text(length + 0.02, place, duration(row.seconds) + ratio, va="center", fontsize=9)
            axes.text(1.5, place, shorten(setting_of(row), 64), va="center", fontsize=9, color=NOTE)
        place += GAP
    axes.set(xlim=(left, 3.1 if room_for_settings else 1.5), ylim=(height - 0.8, -0.7))
    axes.set_axis_off()


def setting_of(row: Row) -> str:
    return row.label.removeprefix(row["tool"]).removeprefix(", ")


def peers(section: Section) -> Iterator[Figure]:
    found = list(contests(section.rows).items())
    if not found:
        return
    has_settings = any(setting_of(row) for _, rows in found for row in rows)
    cut = min(range(1, len(found) + 1), key=lambda n: max(height_of(found[:n]), height_of(found[n:])))
    columns = [found[:cut], found[cut:]] if len(found) > 3 and not has_settings else [found]
    height, width = max(map(height_of, columns)), 11 if has_settings or len(columns) > 1 else 7
    figure, [panels] = new_figure(f"Peers: {section.title}", 1, len(columns), (width, 0.22 * height + 0.3))
    for axes, column in zip(panels, columns):
        draw_contests(axes, column, height, has_settings)
    figure.supxlabel("Shorter is faster. A factor is the tool's time over Pantile's.", fontsize=9, color=NOTE)
    yield figure
