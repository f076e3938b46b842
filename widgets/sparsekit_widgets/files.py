"""Output paths that never overwrite an existing file."""

import os
from itertools import count
from pathlib import Path


def new_file(name: str, folder: str | Path = "results") -> Path:
    """Return an unused path in the directory ``folder``, numbering ``name`` if it exists.

    Parameters
    ----------
    name : str
        The file name. Directory components are removed.
    folder : path
        The output directory. It is created if necessary.

    Returns
    -------
    Path
        Such as ``results/labels.png``, then ``results/labels-2.png``.
    """
    Path(folder).mkdir(parents=True, exist_ok=True)
    path = Path(folder, Path(name.replace("\\", "/")).name)
    candidates = (path.with_stem(f"{path.stem}-{n}") if n > 1 else path for n in count(1))
    return next(candidate for candidate in candidates if not os.path.lexists(candidate))
