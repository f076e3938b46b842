"""Read a document-term matrix from a table of counts or from a set of texts."""

import io
import re
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer

from sparsekit import datasets
from sparsekit_widgets.explorers._table import check_non_negative

_MAX_ARCHIVE_BYTES = 500_000_000  # uncompressed
_SNIFF_BYTES = 1 << 20


@dataclass(frozen=True)
class Corpus:
    """A document-term matrix, with the names of its rows and columns."""

    counts: Any  # an array with NaN for missing entries, or a sparse matrix
    documents: pd.Index
    words: pd.Index
    table: pd.DataFrame | None = None  # the table that the counts came from


def read_counts(path: str | Path, **options: Any) -> Corpus:
    """Read a table of counts, or count the words of a set of texts.

    Parameters
    ----------
    path : str or Path
        A table with a row for each document and a column for each word; a ``.txt`` file with a
        document on each line; or a ``.zip`` file or a directory of ``.txt`` files. A ``.txt`` file
        that consists mostly of numbers is a table.
    **options
        As in ``datasets.read_table``. Only ``encoding``, by default UTF-8, applies to texts.

    Returns
    -------
    Corpus
        Its attributes are ``counts``, ``documents`` and ``words``. A table's text columns are
        dropped. Texts lose English stop words, and words that occur in only one document.
    """
    path = Path(path)
    if is_text_collection(path):
        texts = read_texts(path, options.get("encoding") or "utf-8-sig")
        return count_words(list(texts), texts.index)
    try:
        table = datasets.read_table(path, **options)
    except datasets.TableError as error:
        if error.parameter is None:
            error.cause += " (texts must be in a .txt file, one on each line, or in a .zip file)"
        raise
    counts = table.select_dtypes("number")
    check_non_negative(counts)
    return Corpus(counts.to_numpy(), counts.index, counts.columns, table)


def is_text_collection(path: Path) -> bool:
    if path.is_dir() or path.suffix.lower() == ".zip":
        return True
    if path.suffix.lower() != ".txt":
        return False
    with path.open("rb") as file:
        sample = file.read(_SNIFF_BYTES).replace(b"\0", b"")  # ASCII digits in UTF-16 too
    body = b" ".join(sample.splitlines()[1:])  # a table's header consists of words
    tokens = re.findall(rb'[^\s,;|"]+', body)
    return 2 * sum(token.replace(b".", b"").isdigit() for token in tokens) <= len(tokens)


def read_texts(path: Path, encoding: str) -> pd.Series:
    """Return the non-blank texts, indexed by file name or by line number."""
    texts: dict[Any, str]
    index_name = "file"
    if path.is_dir():
        files = {file.relative_to(path).as_posix(): file for file in sorted(path.rglob("*"))}
        names = filter(_is_text_file, files)
        texts = {name: _decode_text(files[name].read_bytes(), name, encoding) for name in names}
    elif path.suffix.lower() == ".zip":
        texts = _read_archive(path, encoding)
    else:
        lines = io.StringIO(_decode_text(path.read_bytes(), path.name, encoding), newline=None)
        texts = dict(enumerate(lines, start=1))
        index_name = "line"
    texts = {name: text for name, text in texts.items() if text.strip()}
    return pd.Series(texts, dtype=object).rename_axis(index_name)


def count_words(texts: Sequence[str], documents: pd.Index | None = None) -> Corpus:
    vectorizer = CountVectorizer(stop_words="english", min_df=2)
    try:
        counts = vectorizer.fit_transform(texts)
    except ValueError as error:  # its message advises arguments of CountVectorizer
        raise ValueError(
            "at least two texts (lines of a .txt file, or .txt files in a .zip) must share a word "
            f"that is not a stop word; got {len(texts)} texts"
        ) from error
    if documents is None:
        documents = pd.RangeIndex(len(texts))
    return Corpus(counts, documents, pd.Index(vectorizer.get_feature_names_out()))


def _read_archive(path: Path, encoding: str) -> dict[str, str]:
    try:
        with zipfile.ZipFile(path) as archive:
            names = sorted(filter(_is_text_file, archive.namelist()))
            size = sum(archive.getinfo(name).file_size for name in names)
            if size > _MAX_ARCHIVE_BYTES:
                raise ValueError(
                    f"the texts must total at most {_MAX_ARCHIVE_BYTES:,} bytes; got {size:,}"
                )
            return {name: _decode_text(archive.read(name), name, encoding) for name in names}
    except zipfile.BadZipFile as error:
        raise ValueError("the file is not a valid ZIP archive") from error


def _is_text_file(name: str) -> bool:
    """Exclude hidden files, such as the ``._name.txt`` metadata that macOS adds to archives."""
    return name.lower().endswith(".txt") and not Path(name).name.startswith(".")


def _decode_text(content: bytes, name: str, encoding: str) -> str:
    try:
        return content.decode(encoding)
    except UnicodeError as error:
        cause = f"{name} is not {encoding.removesuffix('-sig').upper()} text"
        raise datasets.TableError(cause, "encoding", "pass its encoding=") from error
