"""The manual's links lead somewhere, and its everyday pages use everyday words."""

import re

from support import ROOT


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_no_link_is_broken():
    broken = []
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"](docs/{page.name}) |" not in readme] == []


def test_the_everyday_pages_need_no_words_of_the_internals():
    pages = [ROOT / f"docs/{name}.md" for name in ("walkthrough", "migration", "recipes", "monitoring", "on-call")]
    assert [page.name for page in pages if re.search(r"\b(proof|lease|fence)s?\b", page.read_text())] == []
