"""The apostrophe prefix that keeps a spreadsheet from evaluating text as a formula."""

import re

# Text that already has apostrophes before the operator gets one more, so the escape is reversible.
_FORMULA = re.compile(r"'*\s*[=+\-@]")
_NEGATIVE_NUMBER = re.compile(r"-\d+(?:[.,]\d+)?(?:[eE][-+]?\d+)?")


def escape_formula(text: str) -> str:
    """Prefix an apostrophe if ``text`` starts with =, +, - or @ and is not a negative number."""
    if _FORMULA.match(text) and not _NEGATIVE_NUMBER.fullmatch(text):
        return f"'{text}"
    return text


def unescape_formula(text: str) -> str:
    """Invert `escape_formula`."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text
