"""That the manual's links lead somewhere, and that its table of packages is true."""

import re

import pytest

from tests.docs.pages import PAGES, prose
from tests.folders import ROOT


def anchors(path):
    titles = re.findall(r"^#+ (.*)", prose(path), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_a_file_and_its_heading(page):
    path = PAGES[page]
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(path)):
        target = path.parent / name if name else path
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), (name, anchor)


def test_a_package_imports_only_those_above_it():
    cells = re.findall(r"^\| (`.*?) \|", prose(PAGES["architecture.md"]).split("\n## ")[2], re.MULTILINE)
    order = re.findall(r"`(\w+)`", " ".join(cells))
    files = [path.relative_to(ROOT / "pipeline") for path in ROOT.glob("pipeline/*/**/*.py")]
    assert {path.parts[0] for path in files} == set(order) - {"cli"}
    for path in files:
        imported = set(re.findall(r"(?:from|import) pipeline\.(\w+)", (ROOT / "pipeline" / path).read_text()))
        below = set(order[order.index(path.parts[0]) + 1 :])
        assert not imported & below, path
