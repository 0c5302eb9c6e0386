"""The pictures of one section of a report. A function gives no figure where the rows have nothing for it."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator, PercentFormatter

from .rows import Row, curves, grouped, imbalance, shorten

STYLE: Any = {
    "text.parse_math": False,
    "font.size": 9.5,
    "axes.titlesize": 10.5,
    "axes.titleweight": "bold",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#777777",
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8e8e8",
    "legend.frameon": False,
    "lines.linewidth": 1.6,
    "lines.markersize": 5,
    "savefig.dpi": 130,
    "svg.fonttype": "none",
    "svg.hashsalt": "pantile",
}
# Okabe and Ito's, which colour-blind readers tell apart.
COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#333333"]
MARKERS, DASHES = "osD^vP", ["-", "--", "-.", ":"]
GREY, FAILED = "#8c8c8c", "#c1121f"
STAGE_COLOURS = {"plan": "#333333", "decode": "#0072b2", "reduce": "#56b4e9", "pack": "#cc79a7", "encode": "#009e73"}
STAGE_COLOURS |= {"commit": "#d55e00", "wait": "#e69f00", "other": "#d4d4d4"}
THREADED = {"decode", "reduce", "pack", "encode"}
PANEL_WIDTH, MOST_COLUMNS, CURVES_IN_A_FIGURE, MOST_TICKS = 3.7, 3, 5, 7
TIMES = "\N{MULTIPLICATION SIGN}"


def plain(number: float, _: object = None) -> str:
    return f"{number:,.0f}" if number >= 1000 else f"{number:.3g}"


def duration(seconds: float) -> str:
    return f"{plain(seconds)} s" if seconds >= 0.9995 else f"{plain(1000 * seconds)} ms"


def new_figure(title: str, rows: int, columns: int, size: tuple[float, float], **shared: Any) -> tuple[Figure, Any]:
    figure = Figure(figsize=(size[0], size[1] + 0.4), layout="constrained")
    figure.suptitle(shorten(title, int(size[0] * 11)), x=0.008, ha="left", fontsize=11.5)
    return figure, figure.subplots(rows, columns, squeeze=False, **shared)


def add_legend(figure: Figure, entries: list[tuple[str, Any]]) -> None:
    """Below the panels, which keep their size."""
    width, height = figure.get_size_inches()
    labels = [shorten(label, int(width * 12)) for label, _ in entries]
    columns = min(len(labels), max(1, int(width / (0.7 + 0.075 * max(map(len, labels))))))
    lines = math.ceil(len(labels) / columns)
    figure.set_size_inches(width, height + 0.15 + 0.21 * lines)
    legend = figure.legend(
        [handle for _, handle in entries],
        ["-"] * len(labels),  # matplotlib drops a label that starts with an underscore
        loc="outside lower center",
        ncols=math.ceil(len(labels) / lines),
    )
    for text, label in zip(legend.get_texts(), labels):
        text.set_text(label)


def set_rank_axis(axes: Axes, rows: list[Row]) -> None:
    ranks = sorted({row.ranks for row in rows})
    ticks = ranks[:1]
    for count in ranks[1:]:
        if math.log(count / ticks[-1]) >= math.log(ranks[-1] / ranks[0]) / (MOST_TICKS + 0.1):
            ticks.append(count)
    margin = max(1.15, (ranks[-1] / ranks[0]) ** 0.05)
    axes.set_xscale("log")
    axes.set_xticks(ticks, list(map(str, ticks)))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set(xlim=(ranks[0] / margin, ranks[-1] * margin), xlabel="Ranks")


def set_log_axis(axes: Axes) -> None:
    axes.set_yscale("log")
    low, high = axes.get_ylim()
    axes.set_ylim(low / 1.1, high * 1.15)
    decades = math.log10(high / low)
    multiples = [1, 1.5, 2, 3, 5, 7] if decades < 1.5 else [1, 2, 5] if decades < 3 else [1]
    axes.yaxis.set_major_locator(MaxNLocator(6) if decades < 0.6 else LogLocator(subs=multiples))
    axes.yaxis.set_minor_locator(NullLocator())
    axes.yaxis.set_major_formatter(FuncFormatter(plain))


class Section:
    def __init__(self, title: str, rows: list[Row]) -> None:
        self.title, self.rows = title, rows
        self.styles: dict[str, dict[str, Any]] = {
            label: {
                "color": COLOURS[number % len(COLOURS)],
                "marker": MARKERS[number % len(MARKERS)],
                "linestyle": DASHES[number // len(COLOURS) % len(DASHES)],
            }
            for number, label in enumerate(grouped(rows, lambda row: row.label))
        }

    def steps(self, has: Callable[[list[Row]], object]) -> Iterator[dict[str, list[Row]]]:
        """The steps of which some curve `has` something to show, as many at a time as fit in a figure."""
        steps = grouped(self.rows, lambda row: row["step"])
        shown = [(step, rows) for step, rows in steps.items() if any(map(has, curves(rows).values()))]
        for first in range(0, len(shown), MOST_COLUMNS):
            yield dict(shown[first : first + MOST_COLUMNS])

    def figure(self, name: str, rows: int, columns: int, height: float, **shared: Any) -> tuple[Figure, Any]:
        return new_figure(f"{name}: {self.title}", rows, columns, (max(7, PANEL_WIDTH * columns), height), **shared)

    def draw(self, axes: Axes, label: str, points: list[tuple[int, float | None]]) -> None:
        known = [(ranks, value) for ranks, value in points if value is not None]
        if known:
            axes.plot(*zip(*known), label=f" {label}", **self.styles[label])

    def finish(self, figure: Figure, more: list[tuple[str, Any]]) -> Figure:
        drawn = {str(line.get_label())[1:] for axes in figure.axes for line in axes.lines}
        entries = [(label, Line2D([], [], **style)) for label, style in self.styles.items() if label in drawn]
        add_legend(figure, entries + more)
        return figure

    def draw_throughput(self, axes: Axes, rows: list[Row], unit: int) -> None:
        starts = []
        for label, curve in curves(rows).items():
            self.draw(axes, label, [(row.ranks, row.throughput and row.throughput / unit) for row in curve])
            for row in curve:
                if row.throughput:
                    slowest = row.numbers["megabytes"] / (row.numbers.get("slowest_seconds") or row.seconds)
                    colour = self.styles[label]["color"]
                    axes.vlines(row.ranks, slowest / unit, row.throughput / unit, colour, alpha=0.35, lw=3)
                    starts.append((row.ranks, -row.throughput / unit))
        first, best = min(starts)
        ends = [first, max(row.ranks for row in rows if row.ok)]
        ideal = Line2D(ends, [-best * ranks / first for ranks in ends], linestyle=":", color=GREY, zorder=1)
        axes.add_artist(ideal)  # which leaves the scale to what was measured
        failed = sorted({row.ranks for row in rows if row["status"] == "failed"})
        axes.plot(failed, [0.03] * len(failed), "x", color=FAILED, mew=2, transform=axes.get_xaxis_transform())

    def throughput(self) -> Iterator[Figure]:
        for steps in self.steps(lambda curve: any(row.throughput for row in curve)):
            figure, [panels] = self.figure("Throughput", 1, len(steps), 3.3, sharey=True)
            unit = 1000 if max(row.throughput or 0 for row in self.rows if row.ok) > 10_000 else 1
            for axes, (step, rows) in zip(panels, steps.items()):
                axes.set_title(shorten(step, 36))
                self.draw_throughput(axes, rows, unit)
                set_rank_axis(axes, self.rows)
            set_log_axis(panels[0])
            panels[0].set_ylabel(f"{'GB' if unit > 1 else 'MB'}/s, decoded")
            more = [("ideal, from the best start", Line2D([], [], linestyle=":", color=GREY))]
            if any(row["status"] == "failed" for rows in steps.values() for row in rows):
                more.append(("a run failed", Line2D([], [], linestyle="", marker="x", mew=2, color=FAILED)))
            yield self.finish(figure, more)

    def efficiency(self) -> Iterator[Figure]:
        for steps in self.steps(lambda curve: len(curve) > 1):
            figure, [panels] = self.figure("Efficiency", 1, len(steps), 3.3, sharey=True)
            for axes, (step, rows) in zip(panels, steps.items()):
                axes.set_title(shorten(step, 36))
                axes.axhline(1, linestyle=":", color=GREY)
                for label, curve in curves(rows).items():
                    if len(curve) > 1:
                        self.draw(axes, label, [(row.ranks, row.efficiency(curve[0])) for row in curve])
                set_rank_axis(axes, self.rows)
            panels[0].set(ylim=(0, max(1.1, panels[0].get_ylim()[1])), ylabel="Parallel efficiency")
            panels[0].yaxis.set_major_formatter(PercentFormatter(1))
            yield self.finish(figure, [])

    def imbalance(self) -> Iterator[Figure]:
        for steps in self.steps(lambda curve: any(len(row.work) > 1 for row in curve)):
            figure, panels = self.figure("Imbalance", 3, len(steps), 7.2, sharey="row")
            for (work, traffic, each), (step, rows) in zip(panels.T, steps.items()):
                work.set_title(shorten(step, 36))
                most = max(len(row.work) for row in rows if row.ok)
                for label, curve in curves(rows).items():
                    self.draw(work, label, [(row.ranks, imbalance(row.work)) for row in curve])
                    self.draw(traffic, label, [(row.ranks, imbalance(row.traffic)) for row in curve])
                    last = max((row.work for row in curve), key=len)
                    if len(last) == most and any(last):
                        style = self.styles[label] | (
                            {"linestyle": "", "ms": 1.5, "alpha": 0.6} if most > 32 else {"lw": 0.8}
                        )
                        each.plot([value * most / sum(last) for value in last], **style)
                set_rank_axis(work, self.rows)
                set_rank_axis(traffic, self.rows)
                each.set_xlabel(f"Rank, in the runs on {most}")
                each.xaxis.set_major_locator(MaxNLocator(6, integer=True))
            labels = ["Computing: busiest rank / mean", "Store's bytes: busiest / mean", "Computing: each rank / mean"]
            for axes, label, bottom in zip(panels[:, 0], labels, [0.97, 0.97, 0.75]):
                axes.set(ylabel=label, ylim=(min(bottom, axes.get_ylim()[0]), max(1.25, axes.get_ylim()[1])))
                axes.yaxis.set_major_formatter(f"{{x:g}}{TIMES}")
            for axes in figure.axes:
                axes.axhline(1, linestyle=":", color=GREY, zorder=1)
            yield self.finish(figure, [])

    def stages(self) -> Iterator[Figure]:
        for steps in self.steps(lambda curve: any(map(stage_shares, curve))):
            labels = list(curves(row for rows in steps.values() for row in rows if stage_shares(row)))
            for first in range(0, len(labels), CURVES_IN_A_FIGURE):
                yield self.stages_of(steps, labels[first : first + CURVES_IN_A_FIGURE])

    def stages_of(self, steps: dict[str, list[Row]], labels: list[str]) -> Figure:
        ranks = sorted({row.ranks for row in self.rows})
        height = (0.75 + 0.24 * len(ranks)) * len(labels) + 0.4
        figure, panels = self.figure("Time per stage", len(labels), len(steps), height, sharex=True)
        for label, line in zip(labels, panels):
            for axes, (step, rows) in zip(line, steps.items()):
                axes.set_title(shorten(step, 36), loc="left", fontsize=9.5)
                draw_stages(axes, ranks, {row.ranks: row for row in rows if row.label == label})
            line[0].set_ylabel("Ranks")
            if len(self.styles) > 1:
                where: dict[str, Any] = {"xycoords": "axes fraction", "textcoords": "offset points", "fontsize": 10.5}
                heading = line[0].annotate(shorten(label, 36 * len(steps)), (0, 1), (0, 21), **where)
                heading.set_in_layout(False)  # or it would widen its column
                line[0].set_title(f"\n{line[0].get_title('left')}", loc="left", fontsize=9.5, linespacing=1.9)
        for axes in panels[-1]:
            axes.set_xlabel("Share of the time, for the mean rank")
        used = {stage for row in self.rows for stage, share in stage_shares(row).items() if share}
        add_legend(figure, [(name, Patch(color=colour)) for name, colour in STAGE_COLOURS.items() if name in used])
        return figure


def stage_shares(row: Row) -> dict[str, float]:
    """Fetching and storing overlap the others, and show as waiting where they hold a rank up."""
    if not row.ok or "plan_seconds" not in row.numbers:
        return {}
    threads = row.numbers.get("threads") or 1
    times = {
        name: row.numbers.get(f"{name}_seconds", 0) / (threads if name in THREADED else 1) for name in STAGE_COLOURS
    }
    times["other"] = max(0, row.seconds - sum(times.values()))
    return {name: seconds / sum(times.values()) for name, seconds in times.items()}


def draw_stages(axes: Axes, ranks: list[int], rows: dict[int, Row]) -> None:
    for place, count in enumerate(ranks):
        row = rows.get(count)
        if row and (shares := stage_shares(row)):
            starts = [sum(list(shares.values())[:number]) for number in range(len(shares))]
            axes.barh(place, list(shares.values()), 0.76, starts, color=list(STAGE_COLOURS.values()))
            axes.text(1.02, place, duration(row.seconds), va="center", fontsize=8.5)
        elif row:
            axes.text(0.02, place, shorten(row["status"], 20), va="center", fontsize=8.5, color=FAILED)
    axes.set(xlim=(0, 1.22), ylim=(len(ranks) - 0.45, -0.55))
    axes.set_yticks(range(len(ranks)), list(map(str, ranks)))
    axes.set_xticks([0, 0.25, 0.5, 0.75, 1], ["0%", "25%", "50%", "75%", "100%"])
    axes.spines["bottom"].set_bounds(0, 1)
    axes.tick_params(axis="y", length=0)
    axes.grid(False)
