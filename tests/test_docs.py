import re
import shlex
from pathlib import Path

import pytest

import equijax as ej
from commands import equijax, python

ROOT = Path(__file__).parents[1]
PAGES = [
    page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if "```python" in page.read_text("utf-8")
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_on_a_page_run_in_order(page, tmp_path):
    """A block whose first line is `# NAME.py` or `# NAME.toml` is saved. A console block's output must appear."""
    program = []
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE):
        if saved := re.match(r"# (\w+\.(py|toml))\n", block):
            (tmp_path / saved[1]).write_text(block, "utf-8")
        elif language == "python":
            program.append(block)
        elif language == "console":
            command, *shown = block.splitlines()
            done = equijax(*shlex.split(command.removeprefix("$ equijax ")), cwd=tmp_path)
            for part in (part.strip() for line in shown for part in line.split("…")):
                assert part in done.stdout + done.stderr
    done = python("-c", "\n".join(program), cwd=tmp_path)
    assert done.returncode == 0, done.stderr


def test_the_reference_has_every_public_name():
    text = (ROOT / "docs" / "reference.md").read_text("utf-8")
    assert [name for name in [*ej.__all__, *ej.functional.__all__] if not re.search(rf"`{name}[`(]", text)] == []
