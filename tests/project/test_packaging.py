import os
import shutil
import subprocess
import sys
import tomllib
import zipfile

from common import ROOT

import rolerules

SOURCES = {"extract": "rolerules", "grammar": "rolerules/grammar", "models": "rolerules/models"}


def test_wheel_is_whole_and_works_beside_a_users_modules(tmp_path):
    source, site, home = (tmp_path / name for name in ("source", "site", "home"))
    for name in SOURCES:
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    expected = {
        f"{package}/{path.relative_to(source / name).as_posix()}"
        for name, package in SOURCES.items()
        for path in (source / name).rglob("*")
        if path.is_file()
    }
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation"],
        cwd=source,
        check=True,
        capture_output=True,
    )
    with zipfile.ZipFile(next((source / "dist").glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info" not in name} == expected
        wheel.extractall(site)

    home.mkdir()
    for name in SOURCES:
        (home / f"{name}.py").write_text("raise SystemExit('a user module was imported')")
    code = (
        "import rolerules; from rolerules.networks.loading import load_network\n"
        "print(rolerules.__file__, len(rolerules.load_rules('scan-appendix-a5')),"
        " load_network('scan').encode(rolerules.Corpus([('walk',)])).shape)"
    )
    out = subprocess.run(
        [sys.executable, "-c", code],
        cwd=home,
        env={**os.environ, "PYTHONPATH": str(site)},
        capture_output=True,
        text=True,
        check=True,
    ).stdout
    assert out.strip() == f"{site / 'rolerules/__init__.py'} 38 (1, 100)"


def test_version(cli):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    printed = cli("--version")
    assert (printed.out, printed.err) == (f"rolerules {project['version']}\n", "")


def test_every_public_name_loads_and_is_documented():
    page = (ROOT / "docs/python.md").read_text(encoding="utf-8")
    for name in rolerules.__all__:
        assert getattr(rolerules, name).__doc__
        assert f"`{name}" in page
