import re

from sparsekit_widgets import look_up
from tests.course.lessons import LESSONS, ROOT, read_markdown

LINES = (ROOT / "docs/glossary.md").read_text(encoding="utf-8").splitlines()
ENTRIES = [line for line in LINES if line.startswith("- ")]
ENTRY_PATTERN = re.compile(r"- \*\*(.+?)\*\*(?: \((.+?)\))?: .+\. \((\[.+\))\)")
LINK_PATTERN = re.compile(r"\[(\w+)\]\(\.\./notebooks/(\1-[\w-]+\.ipynb)\)")


def normalize_text(text):
    return " ".join(text.replace("*", "").replace("–", "-").lower().split())


def test_glossary_terms_occur_in_linked_lessons():
    texts = {lesson.name: normalize_text(read_markdown(lesson)) for lesson in LESSONS}
    missing_terms = []
    linked_lessons = set()
    for entry in ENTRIES:
        term, abbreviation, links = ENTRY_PATTERN.fullmatch(entry).groups()
        names = [LINK_PATTERN.fullmatch(link)[2] for link in links.split(", ")]
        full_form = re.escape(normalize_text(term))
        short_form = re.escape(normalize_text(abbreviation or term))
        term_pattern = re.compile(rf"\b({full_form}|{short_form}\b)")
        missing_terms += [(term, name) for name in names if not term_pattern.search(texts[name])]
        linked_lessons.update(names)
    assert missing_terms == []
    assert linked_lessons == {lesson.name for lesson in LESSONS[1:]}


def test_glossary_terms_are_sorted_and_unique():
    terms = [normalize_text(ENTRY_PATTERN.fullmatch(entry)[1]) for entry in ENTRIES]
    assert terms == sorted(set(terms))


def test_look_up_returns_matching_entries_with_lesson_links():
    assert len(look_up().data.splitlines()) == len(ENTRIES)
    assert "](01-thresholding.ipynb)" in look_up("map").data
    assert "no such term" in look_up("zebra").data
