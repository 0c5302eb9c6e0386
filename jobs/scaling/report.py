"""The report: a picture for each plot, and a page that has them with their figures."""

from __future__ import annotations

import warnings
from html import escape
from pathlib import Path

import matplotlib

from . import plots
from .peers_plot import peers
from .rows import Row, curves, grouped, imbalance, read_sections
from .table import printable

HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<title>Pantile scaling report</title>
<style>
body { font: 15px/1.45 system-ui, sans-serif; color: #222; background: #fff }
body { max-width: 70rem; margin: 2rem auto; padding: 0 1rem }
h2, td { overflow-wrap: anywhere }
figure { margin: 2rem 0 }
figcaption { color: #555 }
img { max-width: 100% }
table { border-collapse: collapse; margin: 2rem 0; font-variant-numeric: tabular-nums }
th, td { padding: .15rem .7rem; border-bottom: 1px solid #e4e4e4; text-align: right; vertical-align: top }
th:nth-child(-n+2), td:nth-child(-n+2), .gaps :is(th, td):nth-child(n+4) { text-align: left }
td:not(:nth-child(2), :nth-child(5)) { white-space: nowrap }
</style>
<h1>Pantile scaling report</h1>"""

PLOTS = {
    "throughput": (plots.Section.throughput, "The best of a run's timings. A pale bar reaches down to its slowest."),
    "efficiency": (plots.Section.efficiency, "Each curve is 100% at its fewest ranks."),
    "stages": (
        plots.Section.stages,
        "Computing stages are means over the rank's threads. Requests overlap all stages, and show as waiting, as do"
        " slower ranks. Other is opening, closing, collectives, and removing the dataset that a write replaces.",
    ),
    "imbalance": (
        plots.Section.imbalance,
        "At 1 all ranks have as much to do. Computing is coding, packing and reducing.",
    ),
    "peers": (peers, "Each tool's best row, on the most ranks on which it and Pantile ran."),
}


def html(text: str) -> str:
    return escape(printable(text))


def html_table(kind: str, header: list[str], lines: list[list[str]]) -> list[str]:
    rows = ["".join(f"<th>{name}</th>" for name in header)]
    rows += ["".join(f"<td>{html(cell)}</td>" for cell in line) for line in lines]
    return [f'<table class="{kind}">', *(f"<tr>{row}</tr>" for row in rows), "</table>"] if lines else []


def figures_table(rows: list[Row]) -> list[str]:
    header = [
        "Step",
        "Setting",
        "Ranks",
        "Seconds",
        "MB/s",
        "Efficiency",
        "Stored MB",
        "Imbalance",
        "Requests in flight",
    ]
    lines = []
    for step, own in grouped(rows, lambda row: row["step"]).items():
        for label, curve in curves(own).items():
            for row in curve:
                requests = sum(row.numbers.get(f"{stage}_seconds", 0) for stage in ["fetch", "store"]) / row.seconds
                numbers = [
                    row.seconds,
                    row.throughput,
                    row.numbers.get("stored_megabytes"),
                    imbalance(row.work),
                    requests,
                ]
                cells = [plots.plain(number) if number else "" for number in numbers]
                efficiency = f"{row.efficiency(curve[0]):.0%}" if len(curve) > 1 else ""
                lines.append([step, label, str(row.ranks), *cells[:2], efficiency, *cells[2:]])
    return html_table("figures", header, lines)


def gaps_table(rows: list[Row]) -> list[str]:
    lines = [[row["step"], row.label, str(row.ranks), row["status"], row["error"]] for row in rows if not row.ok]
    return html_table("gaps", ["Step", "Setting", "Ranks", "Status", "Cause"], lines)


def save_plots(section: plots.Section, folder: Path, prefix: str, image: str) -> list[str]:
    lines = []
    for name, (draw, caption) in PLOTS.items():
        for number, figure in enumerate(draw(section), 1):
            file = f"{prefix}{name}{f'-{number}' * (number > 1)}.{image}"
            figure.savefig(folder / file, metadata={"Date": None} if image == "svg" else None)
            lines.append(f'<figure><img src="{file}" alt="Plot of {name}"><figcaption>{caption}</figcaption></figure>')
    return lines


def write_report(tables: list[Path], folder: Path, image: str) -> Path:
    sections = read_sections(tables)
    folder.mkdir(parents=True, exist_ok=True)
    page = [HEAD]
    prefixes: list[str] = []
    for (scaling, data), rows in sections.items():
        title = ", ".join(filter(None, [scaling and f"{scaling} scaling", data])) or "all rows"
        prefixes.append(f"{scaling}-" if scaling in ["strong", "weak"] else "")
        count = prefixes.count(prefixes[-1])
        studies = ", ".join(dict.fromkeys(row["study"] for row in rows if row["study"]))
        page.append(f"<h2>{html(title[0].upper() + title[1:] if scaling else title)}</h2>")
        page.append(
            f"<p>{html(studies + ': ') * bool(studies)}{sum(row.ok for row in rows)} of {len(rows)} runs succeeded."
        )
        with matplotlib.rc_context(plots.STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from")  # the page has the names in full
            pictures = save_plots(plots.Section(title, rows), folder, prefixes[-1] + f"{count}-" * (count > 1), image)
        page += [*gaps_table(rows), *pictures, *figures_table(rows)]
    (folder / "index.html").write_text("\n".join(page) + "\n", "utf-8")
    return folder / "index.html"
