"""The report of a scaling study: what its pictures plot, and the CSV files that it takes."""

import csv
import re
import shutil
import sys
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import pytest
from studies import LAUNCHER, ODD, SMALL, STUDY, records, start, study
from support import ROOT, launch

sys.path.append(str(ROOT / "jobs"))
from scaling import Refusal, plots
from scaling.rows import contests, read_sections

pytestmark = pytest.mark.heavy

CLEAN = """\
step,scaling,data,codec,ranks,threads,status,seconds,megabytes,plan_seconds,encode_seconds,wait_seconds,study_id,run,error
write,strong,é,lz4,2,2,ok,1024.5,2049,0,1024.5,256.125,s1,a,
write,strong,é,lz4,1024,2,ok,4.098,2049,0,0,0,s1,b,
write,strong,é,none,2,2,failed,,,,,,s1,c,"full, again"
"""


def section(*texts):
    paths = [Path(f"{number}.csv") for number in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
    [rows] = read_sections(paths).values()
    return plots.Section("", rows)


def curves_of(axes):
    return {line.get_label()[1:]: line.get_xydata().tolist() for line in axes.lines if line.get_label()[:1] == " "}


def test_pictures_plot_the_figures():
    ranks = "study_id,run,rank,encode_seconds,bytes_stored\ns1,a,1,3,80\ns1,a,0,1,0\ns2,a,0,9,9\n"
    Path("ranks.csv").write_text(ranks)
    shown = section(CLEAN)
    [throughput], [efficiency], [imbalance], [stages] = (
        draw() for draw in [shown.throughput, shown.efficiency, shown.imbalance, shown.stages]
    )
    assert curves_of(throughput.axes[0]) == {"codec lz4": [[2, 2], [1024, 500]]}
    assert "a run failed" in [text.get_text() for text in throughput.legends[0].get_texts()]
    assert curves_of(efficiency.axes[0]) == {"codec lz4": [[2, 1], [1024, 250 / 512]]}
    assert [curves_of(axes) for axes in imbalance.axes[:2]] == [{"codec lz4": [[2, 1.5]]}, {"codec lz4": [[2, 2]]}]
    assert imbalance.axes[2].lines[0].get_xydata().tolist() == [[0, 0.5], [1, 1.5]]
    assert [bar.get_width() for bar in stages.axes[0].patches if bar.get_width()] == [0.5, 0.25, 0.25, 1]


def test_one_slow_rank_of_many_shows():
    ranks = "".join(f"s1,b,{rank},{1025 if rank == 700 else 1}\n" for rank in range(1024))
    Path("ranks.csv").write_text("study_id,run,rank,decode_seconds\n" + ranks)
    [figure] = section(CLEAN).imbalance()
    assert curves_of(figure.axes[0]) == {"codec lz4": [[1024, 512.5]]}
    assert figure.axes[2].lines[0].get_xydata()[699:701].tolist() == [[699, 0.5], [700, 512.5]]


@pytest.mark.parametrize(("scaling", "expected"), [("weak", 0.8), ("strong", 0.2)])
def test_efficiency_without_sizes(scaling, expected):
    [figure] = section(f"step,scaling,ranks,seconds\nread,{scaling},2,4\nread,{scaling},8,5\n").efficiency()
    assert curves_of(figure.axes[0]) == {"Pantile": [[2, 1], [8, expected]]}


def test_peers_meet_pantile_on_the_same_ranks_and_store():
    ours = "step,data,store,ranks,seconds,megabytes\nread,a,disk,2,4,8\nread,a,disk,4,2,8\nread,a,s3://b,2,5,8\n"
    theirs = "Tool,Step,Store,Ranks,Seconds\nX,Read,,2,9\nX,Read,,4,8\nX,Read,,8,1\nY,Read,s3://b,2,6\n"
    rows = section(ours, theirs).rows
    assert {title: [(row["tool"], row.seconds) for row in each] for title, each in contests(rows).items()} == {
        "read, on 4 ranks": [("Pantile", 2), ("X", 8)],
        "read, on 2 ranks, in s3://b": [("Pantile", 5), ("Y", 6)],
    }
    assert [row.throughput for row in rows[4:6]] == [1, None]


def test_studies_that_repeat_a_run_keep_their_own_curves():
    header = "study,step,ranks,seconds\n"
    assert list(section(header + "a,read,1,1\nb,read,2,1\n").styles) == ["Pantile"]
    assert list(section(header + "a,read,1,1\nb,read,1,2\n").styles) == ["Pantile, a", "Pantile, b"]


def saved(delimiter, number=str):
    rows = [[number(c) if re.fullmatch(r"[\d.]+", c) else c for c in row] for row in csv.reader(CLEAN.splitlines())]
    return "".join(delimiter.join(f'"{c}"' if delimiter in c else c for c in row[::-1]) + "\r\n" for row in rows)


def german(cell):
    return f"{float(cell):,.3f}".translate(str.maketrans(",.", ".,"))


@pytest.mark.parametrize(
    "text",
    [
        saved(",").encode("utf-8-sig"),
        saved("\t").encode("utf-16"),
        "sep=;\n" + saved(";", lambda cell: cell.replace(".", ",")),
        saved(";", german),
        saved(",", german),
        saved(",", lambda cell: f"{float(cell):,.3f}"),
        saved(",", lambda cell: f"{float(cell):.6E}"),
        "My study,,\n\n" + CLEAN.replace("step,scaling", " Step , Scaling") + ",,,\n" + CLEAN.split("\n")[0],
    ],
    ids=["BOM", "UTF-16", "semicolons", "German", "quoted", "thousands", "exponents", "title"],
)
def test_a_spreadsheet_changes_nothing(text):
    def meaning(rows):
        return [(row.label, row.numbers, row["data"], row["threads"], row["error"]) for row in rows]

    assert meaning(section(text).rows) == meaning(section(CLEAN).rows)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "no CSV file with the columns step and seconds"),
        ("step,seconds\n", "no rows"),
        ("step;seconds\nread;1.234\n", "line 2: seconds is '1.234', which may be thousands"),
        ("step;seconds\nread;1.5\nread;1,5\n", "line 3: seconds is '1,5'.* decimal mark"),
        ("step,seconds\nread,1,5\n", "line 2: 3 cells"),
        ("step,seconds\nread,02-Jan\n", "line 2: seconds is '02-Jan'"),
        ("step,seconds\nread,0.00\n", "line 2: .*seconds above 0"),
        ("step,seconds,ranks\nread,1,0\n", "line 2: ranks is '0'"),
    ],
)
def test_unclear_files_are_refused(text, words):
    with pytest.raises(Refusal, match=words):
        section(text)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.pictures, self.texts = set(), [], []
        self.feed(Path(path).read_text())

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.pictures += [value for name, value in attrs if name == "src"]

    def handle_data(self, data):
        self.texts.append(data)


def test_report_of_a_real_study_with_odd_names(monkeypatch):
    monkeypatch.setenv("MPLCONFIGDIR", matplotlib.get_cachedir())  # or it lists the fonts anew
    name, tool = f"={ODD}<script>\n&amp;", r"_$\x$<b>"
    start("s", "--ranks", 1, 2, "--launcher", LAUNCHER, *SMALL, "--steps", "write", "--name", name)
    Path("peers.csv").write_text(f"tool,step,ranks,seconds,status,error\n{tool},write,2,9\n<i>,write,2,,failed,<u>\n")
    assert study("report", "s", "peers.csv", "--image", "svg").stderr == "Wrote s/report/index.html\n"
    page = Page("s/report/index.html")
    assert page.pictures == [f"strong-{p}.svg" for p in ["throughput", "efficiency", "stages", "imbalance", "peers"]]
    assert not page.tags & {"script", "b", "i", "u"}
    assert {tool, "<i>", "<u>", name.replace("\n", "\\n") + ": 3 of 4 runs succeeded.\n"} <= set(page.texts)
    assert plots.plain(float(records("s")[1]["seconds"])) in page.texts
    for picture in ["strong-throughput.svg", "strong-peers.svg"]:
        assert tool in ElementTree.parse(f"s/report/{picture}").getroot().itertext()

    shutil.copy("s/results.csv", "alone.csv")
    study("report", "alone.csv", "--output", "alone")
    assert Page("alone/index.html").pictures == [f"strong-{p}.png" for p in ["throughput", "efficiency", "stages"]]
    assert Path("alone/strong-stages.png").read_bytes().startswith(b"\x89PNG")


def test_without_matplotlib_the_report_says_so():
    assert "needs matplotlib" in launch(sys.executable, "-IBS", STUDY, "report", "s", status=2).stderr
