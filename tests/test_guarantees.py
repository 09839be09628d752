"""Keeps guarantees.yml, the list of which test holds which claim, in step with the page and the tests."""

import re

import yaml

from support import ROOT

CLAIMS = yaml.safe_load((ROOT / "tests/guarantees.yml").read_text())


def sections():
    _introduction, *parts = re.split(r"^##+ (.*)$", (ROOT / "docs/guarantees.md").read_text(), flags=re.M)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def on_one_line(text):
    return " ".join(text.split())


def rows_and_items(text):
    without_table_headings = re.sub(r"^\|.*\n\|---.*\n", "", text, flags=re.M)
    return map(on_one_line, re.findall(r"^(?:\|.*|- .*(?:\n  .*)*)", without_table_headings, re.M))


def test_each_section_of_the_page_has_claims_and_still_makes_them():
    page = {heading: on_one_line(text) for heading, text in sections().items()}
    assert list(page) == list(CLAIMS)
    assert [words for heading, claims in CLAIMS.items() for words in claims if words not in page[heading]] == []


def test_each_row_and_item_of_the_page_is_held_by_a_test():
    cases = [(case, CLAIMS[heading]) for heading, text in sections().items() for case in rows_and_items(text)]
    assert len(cases) > 50
    assert [case for case, claims in cases if not any(words in case for words in claims)] == []


def test_each_test_that_holds_a_claim_exists():
    source = "".join(path.read_text() for path in ROOT.glob("tests/**/test_*.py"))
    named = {name for claims in CLAIMS.values() for names in claims.values() for name in names}
    assert named - set(re.findall(r"^def test_(\w+)", source, re.M)) == set()
