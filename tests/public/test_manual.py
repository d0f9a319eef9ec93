"""The manual points only at what exists."""

import re
from functools import cache

from clues_engine.site.settings import SETTINGS
from tests.public.declared import CHECKOUT

PAGES = [CHECKOUT / "README.md", CHECKOUT / "inventory/README.md", *sorted((CHECKOUT / "docs").rglob("*.md"))]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


@cache
def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {"", *(re.sub(r"[^\w\- ]", "", each.lower()).replace(" ", "-") for each in headings)}


def links(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        yield (page.parent / target).resolve() if target else page, anchor


def test_every_link_leads_to_a_file_and_a_heading():
    broken = [
        f"{page.name}: {target.name}#{anchor}"
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_readme_leads_to_every_page():
    assert set((CHECKOUT / "docs").glob("*.md")) - {target for target, _ in links(PAGES[0])} == set()


def test_files_and_variables_that_the_manual_names_exist():
    manual = "".join(page.read_text() for page in PAGES)
    paths = set(re.findall(r"`((?:tests|benchmarks|clues_engine|playbooks)/[\w/.-]+)[` ]", manual))
    assert {path for path in paths if "NAME" not in path and not (CHECKOUT / path).exists()} == set()
    groups_and_packages = {"clues_nodes", "clues_controller", "clues_engine"}
    assert set(re.findall(r"`(clues_[a-z_]+)[`:]", manual)) - SETTINGS.keys() - groups_and_packages == set()


def test_benchmarks_page_points_to_every_benchmark_that_make_runs():
    scripts = re.findall(r"benchmarks/\w+\.py", (CHECKOUT / "Makefile").read_text())
    assert [each for each in scripts if each not in (CHECKOUT / "docs/benchmarks.md").read_text()] == []
