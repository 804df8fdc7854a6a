"""The manual's pages, and the parts of them that tests read."""

import re
from pathlib import Path

ROOT = Path(__file__).parent.parent
PAGES = [*sorted(ROOT.glob("[RC]*.md")), *sorted((ROOT / "docs").glob("*.md"))]
_BLOCK = re.compile(r"(.*?)```(\w+)\n(.*?)```", re.DOTALL)


def page(name):
    return next(each for each in PAGES if each.name == name).read_text(encoding="utf-8")


def steps(text):
    """Each block of code as the prose before it, its language and its lines."""
    return _BLOCK.findall(text)


def blocks(text, language):
    return [block for _, its_language, block in steps(text) if its_language == language]


def sections(text):
    """The text under each heading, up to the next of any level, by the heading's anchor."""
    found, anchor, is_code = {}, "", False
    for line in text.splitlines(keepends=True):
        is_code ^= line.startswith("```")
        if line.startswith("#") and not is_code:
            anchor = re.sub(r"[^\w -]", "", line.lstrip("#").strip()).lower().replace(" ", "-")
        found[anchor] = found.get(anchor, "") + line
    return found


def rows(text, *headers):
    """The cells of each row, in the tables whose first header is one of these."""
    for table in re.findall(r"(?:^\|.*\n)+", text, re.MULTILINE):
        header, _, *body = (re.split(r" ?(?<!\\)\| ?", line)[1:-1] for line in table.splitlines())
        if header[0] in headers:
            yield from body


def code_in(cell):
    return re.findall(r"`(.*?)`", cell)


def terms(text, *headers):
    """What the first column of those tables names."""
    return [term for row in rows(text, *headers) for term in code_in(row[0])]
