"""Access to research data, in ``SPARSEKIT_DATA`` or by a cached, checksummed download."""

import os
import zipfile
from pathlib import Path

import pooch

BUNDLED_DATA_DIRECTORY = Path(__file__).parent / "data"
_DOWNLOAD_TIMEOUT_SECONDS = 10.0


class DataUnavailableError(OSError):
    """Error raised when a research data set is not on disk and cannot be downloaded.

    Examples
    --------
    >>> issubclass(DataUnavailableError, OSError)
    True
    """


def make_github_url(repository: str, commit: str, path: str) -> str:
    """Return the immutable URL of the file ``path`` at ``commit``."""
    return f"https://raw.githubusercontent.com/{repository}/{commit}/{path}"


def locate_file(name: str, url: str | None = None, sha256: str | None = None) -> Path:
    """Return the local path of the data file ``name``, such as ``"traffic/los_adj.csv"``.

    If ``SPARSEKIT_DATA`` is set, the file is read from that directory and nothing is downloaded.
    Otherwise it is downloaded from ``url``.
    """
    data_directory = os.environ.get("SPARSEKIT_DATA")
    if data_directory is not None:
        path = Path(data_directory, name).expanduser()
        if not path.exists():
            raise DataUnavailableError(f"{name} was not found in SPARSEKIT_DATA={data_directory!r}")
        return path
    if url is None:
        raise DataUnavailableError(
            f"{name} has no public URL; set SPARSEKIT_DATA to a directory that contains it"
        )
    return download_file(name, url, sha256)


def read_archive_member(archive: str, member: str, url: str, sha256: str) -> bytes:
    """Read ``member`` from the zip ``archive`` in ``SPARSEKIT_DATA`` if set, else from ``url``."""
    if "SPARSEKIT_DATA" in os.environ:
        with zipfile.ZipFile(locate_file(archive)) as zip_file:
            return zip_file.read(member)
    return download_file(f"{Path(archive).parent}/{member}", url, sha256).read_bytes()


def download_file(name: str, url: str, sha256: str | None) -> Path:
    """Download ``url`` to the user's cache, verify its SHA-256, and return the cached path."""
    cache_path = Path(pooch.os_cache("sparsekit-course"), name)
    downloader = pooch.HTTPDownloader(timeout=_DOWNLOAD_TIMEOUT_SECONDS)
    try:
        pooch.retrieve(
            url, f"sha256:{sha256}", cache_path.name, cache_path.parent, downloader=downloader
        )
    except ValueError as error:
        raise DataUnavailableError(
            f"{name} from {url} has the wrong checksum; expected sha256={sha256}"
        ) from error
    except OSError as error:
        raise DataUnavailableError(
            f"{name} could not be downloaded from {url} ({type(error).__name__}); check the "
            "connection, or set SPARSEKIT_DATA to a directory that contains it"
        ) from error
    return cache_path
