"""Reading the manual."""

import re
import shlex

from tests.folders import ROOT

PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def blocks(page):
    """(language, text) of each example, in order."""
    return FENCED.findall(PAGES[page].read_text())


def prose(path):
    return FENCED.sub("", path.read_text())


def commands(text):
    """The arguments of each `maskwright` command in a shell example."""
    lines = [shlex.split(line, comments=True) for line in text.replace("\\\n", " ").splitlines()]
    return [words[words.index("maskwright") + 1 :] for words in lines if "maskwright" in words[:2]]
