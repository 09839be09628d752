"""Keeps guarantees.yml, the list of which test holds which claim, in step with the page and the tests."""

import re

import yaml

from support import ROOT

CLAIMS = yaml.safe_load((ROOT / "tests/guarantees.yml").read_text())


def sections():
    _introduction, *parts = re.split(r"^##+ (.*)$", (ROOT / "docs/guarantees.md").read_text(), flags=re.M)
    return {heading: " ".join(text.split()) for heading, text in zip(parts[::2], parts[1::2], strict=True)}


def test_each_section_of_the_page_has_claims_and_still_makes_them():
    page = sections()
    assert list(page) == list(CLAIMS)
    assert [words for heading, claims in CLAIMS.items() for words in claims if words not in page[heading]] == []


def test_each_test_that_holds_a_claim_exists():
    source = "".join(path.read_text() for path in ROOT.glob("tests/**/test_*.py"))
    named = {name for claims in CLAIMS.values() for names in claims.values() for name in names}
    assert named - set(re.findall(r"^def test_(\w+)", source, re.M)) == set()
