import contextlib
import json
import re
import shlex
import sys
import types
from pathlib import Path

import pytest

import equijax as ej
from commands import equijax

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))


@pytest.mark.parametrize("page", [page for page in PAGES if b"```" in page.read_bytes()], ids=lambda page: page.name)
def test_the_examples_on_a_page_run_in_order(page, tmp_path, monkeypatch, brief_play):
    """A block whose first line is `# NAME.py` or `# NAME.toml` is saved. A console block's output must appear."""
    monkeypatch.setitem(sys.modules, "example", program := types.ModuleType("example"))
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE):
        if saved := re.match(r"# (\w+\.(py|toml))\n", block):
            (tmp_path / saved[1]).write_text(block, "utf-8")
        elif language == "python":
            with contextlib.chdir(tmp_path):
                exec(block, vars(program))
        elif language == "console":
            for command, *shown in map(str.splitlines, block.split("$ equijax ")[1:]):
                done = equijax(*shlex.split(command, comments=True), cwd=tmp_path)
                assert done.returncode == ("Verdict: fail" in shown), done.stderr
                for part in (part.strip() for line in shown for part in line.split("…")):
                    assert part in done.stdout + done.stderr
        else:
            assert language == "sh", "only commands for a shell, such as installing, may go untested"


@pytest.mark.parametrize("page", PAGES + NOTEBOOKS, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", _prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", _prose(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("notebook", NOTEBOOKS, ids=lambda page: page.name)
def test_a_notebook_is_saved_with_its_pictures(notebook):
    outputs = [output for cell in json.loads(notebook.read_bytes())["cells"] for output in cell.get("outputs", ())]
    assert any("image/png" in output.get("data", ()) for output in outputs)
    assert not any(output["output_type"] == "error" or output.get("name") == "stderr" for output in outputs)


def test_the_reference_has_every_public_name():
    text = (ROOT / "docs" / "reference.md").read_text("utf-8")
    assert [name for name in [*ej.__all__, *ej.functional.__all__] if not re.search(rf"`{name}[`(]", text)] == []


def _prose(page):
    if page.suffix == ".md":
        return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.DOTALL | re.MULTILINE)
    cells = json.loads(page.read_bytes())["cells"]
    return "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "markdown")
