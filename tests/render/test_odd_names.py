"""Names in any script stay text, and stay different, in LaTeX, figures and generated code."""

import ast
import re
import shutil
import subprocess
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest
import sympy
from common import ROOT
from matplotlib.figure import Figure

import rolerules
from rolerules.maps.report import equations as site_equations
from rolerules.maps.roles.terms import Term
from rolerules.render.latex import escape
from rolerules.render.plots import rendered
from rolerules.render.tables import Table
from rolerules.runs.fit.symbolic import constant
from rolerules.runs.schemes.language import Rule
from rolerules.runs.schemes.language import Test as Condition
from rolerules.runs.schemes.rule_list import RuleList

NAMES = [
    *("猫", "狗", "Москва", "λόγος", "مرحبا", "😀", "José", "Jose\u0301", "Nguyễn", "Wałęsa"),
    *("Al\nBo", "Al Bo", "Al  Bo", " Al Bo", "Al\tBo", "\0\x1b\x7f", "\u200b", "⟨U+732B⟩"),
    *('"a"', "“a”", "O'Neil", "O’Neil", "a--b", "a–b", "!`", "¡", ",,", "<<", "[1]", "*"),  # noqa: RUF001
    *(r"$x$ 5%_#&~^{\input x}", "__import__('os')"),
]
# Latin, Greek and Cyrillic letters, combining accents, punctuation, arrows and operators.
CHARACTERS = [*map(chr, [*range(0x460), *range(0x1E00, 0x1F00), *range(0x2000, 0x2300)])]


def documents():
    """Each kind of LaTeX that is written, with all the names in it."""
    yield Table("t", "t", {"名": "text", "R²": "real"}, [[n, None] for n in NAMES]).latex()
    rules = [Rule(name, (Condition("word", "=", (name,)),)) for name in NAMES]
    listed = RuleList((*rules, Rule("other", ())), rolerules.load_task("none"))
    yield rf"\[{rolerules.export(listed, 'latex')}\]"
    terms = [Term((name, "b"), ()) for name in NAMES]
    yield rf"\[{site_equations.table_latex(terms)}\]"
    result = SimpleNamespace(terms=terms, sizes=[(2, 3)] * len(terms))
    yield rf"\[{site_equations.bilinear_latex(result)}\]"


def test_latex_is_ascii_and_keeps_names_apart():
    texts = {*NAMES, *CHARACTERS}
    assert len({*map(escape, texts)}) == len(texts)
    assert all(re.fullmatch("[ -~]+", escape(text)) for text in texts)
    assert all(document.isascii() for document in documents())
    assert escape("Zoë í") == r"Zo\"{e} \'{\i}"
    assert escape("猫") == r"\ensuremath{\langle}U+732B\ensuremath{\rangle}"
    assert escape(" a b") == r"\textvisiblespace{}a b"
    assert "--" not in escape("a---b") and "`" not in escape("!`")


@pytest.mark.parametrize("engine", ["pdflatex", "xelatex", "lualatex"])
def test_latex_compiles_with_no_package_and_loses_no_character(engine, toy_run, tmp_path):
    if not shutil.which(engine):
        pytest.skip(f"{engine} is not on PATH")
    written = [path.read_text("utf-8") for path in sorted(toy_run.path.rglob("*.tex"))]
    built = " ".join(text for text in map(escape, CHARACTERS) if "U+" not in text)
    body = "\n\n".join([*written, *documents(), built, rf"\ttfamily {built}"])
    (tmp_path / "a.tex").write_text(
        f"\\documentclass{{article}}\n\\begin{{document}}\n{body}\n\\end{{document}}\n", "ascii"
    )
    command = [engine, "-interaction=nonstopmode", "a.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
    log = (tmp_path / "a.log").read_text("utf-8", "replace")
    assert not re.findall(r"^(?:!|Missing character).*", log, re.MULTILINE)
    assert done.returncode == 0


@pytest.mark.parametrize("points", [10, 12])
def test_every_table_fits_the_page_of_an_article(points, tmp_path):
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not on PATH")
    columns = {"Name": "text"} | {f"Substitution {n}": "share" for n in range(20)}
    long = [["W" * 90 + " mmm" * 40, *[0.5] * 20], *([name, *[1.0] * 20] for name in NAMES * 3)]
    tables = [path.read_text("utf-8") for path in (ROOT / "reports/scan/tables").glob("*.tex")]
    body = "\n\n".join([Table("t", "t", columns, long).latex(), *tables])
    start = f"\\documentclass[{points}pt]{{article}}\n\\begin{{document}}"
    (tmp_path / "a.tex").write_text(f"{start}\n{body}\n\\end{{document}}\n", "ascii")
    command = ["pdflatex", "-interaction=nonstopmode", "a.tex"]
    subprocess.run(command, cwd=tmp_path, capture_output=True, check=True)
    assert not re.findall("Overfull.*", (tmp_path / "a.log").read_text("utf-8", "replace"))


def test_a_divided_table_keeps_each_figure_beside_its_name():
    columns = {"Name": "text"} | {f"Figure{n}": "count" for n in range(20)}
    rows = [[f"row{r}", *range(100 * r, 100 * r + 20)] for r in range(1, 10)]
    lines = re.findall(r"^row(\d) & (.*) \\\\$", Table("t", "t", columns, rows).latex(), re.M)
    cells = [(int(row), int(cell)) for row, line in lines for cell in line.split(" & ")]
    assert len(lines) > 9 and sorted(cells) == [(row[1] // 100, n) for row in rows for n in row[1:]]


def test_figures_spell_out_what_they_cannot_draw(toy_run):  # With that run, figures are saved.
    figure = Figure(layout="constrained")

    def plot():
        figure.add_subplot().set_yticks(range(len(NAMES)), NAMES)
        figure.text(0, 0, "猫\n$x$\0")
        return figure

    files = rendered({"names": plot})
    in_svg = {node.text for node in ElementTree.fromstring(files["names.svg"]).iter()}
    assert {"猫", "مرحبا", "Al<U+000A>Bo", "$x$<U+0000>"} <= in_svg
    in_pdf = {label.get_text() for label in figure.axes[0].get_yticklabels()}
    assert {"<U+732B>", "Москва", "José"} <= in_pdf and len(in_pdf) == len(NAMES)
    assert figure.texts[0].get_text() == "<U+732B>\n$x$<U+0000>"


def test_sympy_prints_words_as_strings():
    values = [*NAMES, "1", 1, "none", None]
    assert ast.literal_eval(str(sympy.Tuple(*map(constant, values)))) == tuple(values)
