"""The numba decorators for every compiled function."""

import copy
import hashlib
import inspect
import re
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, cast

from numba import njit, types
from numba.core import boxing, pythonapi

# Sums may be reordered and division by zero is not trapped, so loops can be vectorized.
# The nnan and ninf flags are disabled, so NaN and infinity keep their IEEE semantics.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}}


def jit_compile[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile ``function`` on its first call, and cache the machine code on disk."""
    return _compile_with_cache(function)


def jit_inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile ``function`` inline in its callers: a loop with a call is not vectorized."""
    return _compile_with_cache(function, forceinline=True)


def _compile_with_cache[Function: Callable[..., Any]](
    function: Function, **options: bool
) -> Function:
    # numba invalidates its cache when the source file changes, but not when an imported function,
    # intrinsic or constant does. The cache is keyed by name, so the name includes a source hash.
    function.__qualname__ += "_" + _hash_module_sources(function.__module__)[:8]
    try:
        return cast(Function, njit(cache=True, **_OPTIONS, **options)(function))
    except RuntimeError:  # no cache directory is writable
        return cast(Function, njit(**_OPTIONS, **options)(function))


@cache
def _hash_module_sources(module: str) -> str:
    """Hash a module's source and, recursively, its imports from the same package."""
    source = Path(inspect.getfile(sys.modules[module])).read_bytes()
    digest = hashlib.sha256(module.encode() + source)  # a cache entry imports its module by name
    package = module.partition(".")[0]
    # Imports are absolute and acyclic, which the tests enforce.
    for origin, names in re.findall(
        rf"(?m)^from ({package}\S*) import (\([^)]*|.*)", source.decode()
    ):
        submodules = [f"{origin}.{name}" for name in re.findall(r"\w+", names)]
        for imported in [name for name in submodules if name in sys.modules] or [origin]:
            digest.update(_hash_module_sources(imported).encode())
    return digest.hexdigest()


def _make_interrupt_safe(box: Callable[..., Any]) -> Callable[..., Any]:
    """Return a variant of numba's code generator ``box`` that does not unpickle the result's class.

    numba unpickles the class of each returned array or named tuple in a Python function. A signal
    that arrived during the compiled call is handled there, and numba does not check for the
    exception, so Ctrl-C becomes a SystemError or a crash. Reading the class from the function's
    constants runs no bytecode, which leaves the signal pending until the call has returned.
    """

    def emit_box(numba_type: Any, value: Any, context: Any) -> Any:
        def emit_class_lookup(cls: type) -> Any:
            reference = context.env_manager.read_const(context.env_manager.add_const(cls))
            context.pyapi.incref(reference)
            return reference

        api = copy.copy(context.pyapi)
        api.serialize_object = lambda cls: cls
        api.unserialize = emit_class_lookup
        return box(numba_type, value, context._replace(pyapi=api))

    return emit_box


# The public numba.extending.box cannot replace a registered function.
pythonapi._boxers.functions |= {
    types.Array: _make_interrupt_safe(boxing.box_array),
    types.NamedTuple: _make_interrupt_safe(boxing.box_namedtuple),
    types.NamedUniTuple: _make_interrupt_safe(boxing.box_namedtuple),
}
