"""The manual's links lead somewhere, and its table of pages is whole."""
import re

from demo.servers import ROOT

README = ROOT / "README.md"
PAGES = sorted((ROOT / "docs").glob("*.md"))


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.M | re.S)


def links(page):
    """The file and the anchor of each link within the project."""
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose(page)):
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), flags=re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_has_its_file_and_its_heading():
    assert not [f"{page.name}: {target.name}#{anchor}" for page in [README, *PAGES] for target, anchor in links(page)
                if not target.exists() or (anchor and anchor not in anchors(target))]


def test_the_readme_lists_every_page():
    listed = re.findall(r"^\| \[[^]]+\]\(docs/([\w-]+\.md)\)", prose(README), flags=re.M)
    assert sorted(listed) == sorted(page.name for page in PAGES)
