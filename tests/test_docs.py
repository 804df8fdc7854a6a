import re
from pathlib import Path

import msgspec
import pytest

from maylike.config import Config

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", ["usage.md", "embeddings.md", "card.md", "architecture.md"])
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    names = {"__name__": "__main__"}
    exec(compile("\n".join(blocks), page, "exec"), names)
    assert names["model"].recommend([])


def test_every_setting_is_documented():
    text = "".join(page.read_text() for page in PAGES)
    for name, value in msgspec.to_builtins(Config()).items():
        for setting in value if isinstance(value, dict) else [name]:
            assert f"| `{setting}` |" in text or f"\n{setting} = " in text


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_page_and_its_heading(page):
    for name, anchor in re.findall(r"\]\(([\w/.-]*)#?([\w-]*)\)", page.read_text()):
        headings = re.findall(r"^#+ (.*)", (page.parent / name if name else page).read_text(), re.M)
        slugs = [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
        assert anchor in ["", *slugs]
