"""Reads code and tables out of the pages in docs/."""

import re
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"


def blocks(page, language):
    found = re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)
    assert found, f"{page} has no {language} block"
    return found


def first_cells(page, heading):
    """What is marked as code in the first column of a section's tables."""
    section = (DOCS / page).read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return re.findall(r"`(.*?)`", "".join(re.findall(r"^\|(.*?)\|", section, re.MULTILINE)))
