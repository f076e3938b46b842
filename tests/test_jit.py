import subprocess
import sys

import numpy as np
import pytest

from sparsekit._shared import vector_math

JIT_FUNCTION_TEMPLATE = (
    "from sparsekit._shared.jit import jit_compile\n@jit_compile\ndef {}(): return {}\n"
)
INTRINSIC_TEMPLATE = """
from numba import extending, types
@extending.intrinsic
def inner(_):
    return types.int64(), lambda context, *_: context.get_constant(types.int64, {})
"""
# (source of the modified module, import statement in the caller, expression returned).
DEPENDENCIES = {
    "kernel": (
        JIT_FUNCTION_TEMPLATE.format("inner", "{}"),
        "from example.callee import inner",
        "inner()",
    ),
    "intrinsic": (INTRINSIC_TEMPLATE, "from example.callee import inner", "inner()"),
    "constant": ("SIZE = {}", "from example.callee import (\n    SIZE,\n)", "SIZE"),
    "module": ("SIZE = {}", "from example import callee", "callee.SIZE"),
    "derived constant": ("SIZE = {}", "from example.intermediate import DERIVED", "DERIVED"),
}


@pytest.mark.slow
@pytest.mark.parametrize("dependency", DEPENDENCIES)
def test_jit_cache_is_invalidated_when_dependency_changes(dependency, tmp_path):
    callee, imports, result = DEPENDENCIES[dependency]
    package = tmp_path / "example"
    package.mkdir()
    (package / "intermediate.py").write_text("from example.callee import SIZE\nDERIVED = 1 * SIZE")
    (package / "caller.py").write_text(
        f"{imports}\n{JIT_FUNCTION_TEMPLATE.format('outer', result)}"
    )
    script = "from example.caller import outer; print(outer(), len(outer.stats.cache_hits))"
    for value, expected_output in [(1, "1 0"), (1, "1 1"), (22, "22 0")]:
        (package / "callee.py").write_text(callee.format(value))
        output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
        assert output.strip() == expected_output


def test_log2_and_exp2_agree_with_numpy():
    powers = np.random.default_rng(0).uniform(-1000, 1000, 500)
    exp2 = np.vectorize(vector_math.exp2)
    log2 = np.vectorize(vector_math.log2)
    np.testing.assert_allclose(exp2(powers), np.exp2(powers), rtol=2e-15)
    np.testing.assert_allclose(log2(np.exp2(powers)), powers, rtol=2e-15)


INTERRUPT_SCRIPT = """
import signal
from collections import namedtuple
import numpy as np
from sparsekit._shared.jit import jit_compile

Pair = namedtuple("Pair", "first second")

@jit_compile
def sum_sines(n):
    total = 0.0
    for i in range(n):
        total += np.sin(i)
    return np.full(1, total)

@jit_compile
def return_tuple(n):
    return sum_sines(n), sum_sines(1)

@jit_compile
def return_named_tuple(n):
    return Pair(sum_sines(n), n)

if __name__ == "__main__":
    signal.signal(signal.SIGPROF, signal.default_int_handler)
    for function in (sum_sines, return_tuple, return_named_tuple):
        function.compile("(int64,)")
        for n in [2_000_000, 2_000_000] + 20 * [1]:  # the first call, a later one, a tight loop
            try:
                signal.setitimer(signal.ITIMER_PROF, 0.001)
                while True:
                    function(n)
            except KeyboardInterrupt:
                pass
        print(type(function(1)).__name__, len(function.stats.cache_hits))
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs setitimer")
def test_interrupt_in_compiled_function_raises_keyboard_interrupt(tmp_path):
    (tmp_path / "script.py").write_text(INTERRUPT_SCRIPT)
    for cache_hit_count in ("0", "1"):
        output = subprocess.check_output(
            [sys.executable, "script.py"], cwd=tmp_path, text=True, timeout=120
        )
        assert output.split() == [
            "ndarray",
            cache_hit_count,
            "tuple",
            cache_hit_count,
            "Pair",
            cache_hit_count,
        ]
