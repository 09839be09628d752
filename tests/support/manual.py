"""The examples in the manual's pages."""

import re

import yaml

from support import ROOT


def fenced(page):
    """The language and the text of each block. `PAGE#Heading` has only those under that heading."""
    path, _, heading = str(page).partition("#")
    text = (ROOT / path).read_text()
    if heading:
        text = text.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return re.findall(r"^```(\w*)\n(.*?)^```$", text, re.M | re.S)


def blocks(page, language):
    return [text for kind, text in fenced(page) if kind == language]


def examples(page):
    return [yaml.safe_load(text) for text in blocks(page, "yaml")]


def commands(page):
    return "".join(blocks(page, "sh")).splitlines()


def sessions(page):
    """Each command of a console block, with the lines that the page shows after it."""
    for text in blocks(page, "console"):
        for session in re.split(r"^\$ ", text, flags=re.M)[1:]:
            command, *shown = session.splitlines()
            yield command, shown


def assert_shown(shown, output):
    """Numbers, waits and the width of columns differ from run to run, and `...` stands for what is left out."""
    for line in shown:
        for part in line.split("..."):
            assert _outline(part) in _outline(output), f"{line!r} is not in:\n{output}"


def _outline(text):
    numberless = re.sub(r"\d+", "0", " ".join(text.split()))
    return re.sub(r"\bin 0 (s|min|h|d)\b", "now", numberless)
