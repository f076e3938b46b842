import inspect

import pytest

from sparsekit._shared.iteration import copy_signature


def solve(y, p=0.5, *, tol=1e-3, progress=False):
    raise NotImplementedError


@copy_signature(solve)
def solve_steps(**arguments):
    return arguments


def test_copy_signature_applies_the_source_defaults():
    assert solve_steps(2, tol=0) == {"y": 2, "p": 0.5, "tol": 0}
    assert str(inspect.signature(solve_steps)) == "(y, p=0.5, *, tol=0.001)"


def test_copy_signature_rejects_an_excluded_parameter():
    with pytest.raises(TypeError, match=r"solve_steps\(\).*'progress'"):
        solve_steps(2, progress=True)
