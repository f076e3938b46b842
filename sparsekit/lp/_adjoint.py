"""The dot-product test: is an operator's ``rmatvec`` the adjoint of its ``matvec``?"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import norm

# Interpolating operators, such as a non-uniform FFT, have approximate adjoints that still converge.
_MAX_RELATIVE_MISMATCH = 0.05
_PROBE_COUNT = 3


def check_adjoint(operator: Any, name: str) -> bool:
    """Raise ``ValueError`` unless ``Re <A u, v> = Re <u, A^H v>`` for random ``u`` and ``v``.

    Return whether the domain is complex. That is read from the output of ``rmatvec``, since an
    operator from real images to complex measurements has a complex ``dtype`` too.
    """
    rng = np.random.default_rng(0)

    def draw_vector(size: int, is_complex: bool) -> NDArray[Any]:
        return (
            rng.random(2 * size).view(complex) - (0.5 + 0.5j)
            if is_complex
            else rng.random(size) - 0.5
        )

    def apply_method(method: str, vector: NDArray[Any]) -> NDArray[Any]:
        try:
            output = np.asarray(getattr(operator, method)(vector.copy())).ravel()
        except NotImplementedError as error:
            raise ValueError(f"{name} must define matvec and its adjoint, rmatvec") from error
        if not np.isfinite(output).all():
            raise ValueError(f"{name} must be finite; its {method} returned NaN or infinity")
        return output

    row_count, column_count = operator.shape
    has_complex_range = np.iscomplexobj(apply_method("matvec", draw_vector(column_count, False)))
    probes = [draw_vector(row_count, has_complex_range) for _ in range(_PROBE_COUNT)]
    adjoint_outputs = [apply_method("rmatvec", v) for v in probes]
    has_complex_domain = np.iscomplexobj(adjoint_outputs[0])
    u = draw_vector(column_count, has_complex_domain)
    output = apply_method("matvec", u)
    output_norm = norm(output)
    if output_norm == 0:
        return has_complex_domain

    # With v = A u the test measures a scale error. Independent probes detect any other error.
    gain = np.vdot(u, apply_method("rmatvec", output / output_norm)).real / output_norm
    errors = [
        (np.vdot(output, v) - np.vdot(u, adjoint_output)).real / output_norm / norm(v)
        for v, adjoint_output in zip(probes, adjoint_outputs, strict=True)
    ]
    mismatch = max(abs(gain - 1), norm(errors) * np.sqrt(row_count / _PROBE_COUNT))
    if mismatch > _MAX_RELATIVE_MISMATCH:
        raise ValueError(
            f"{name}.rmatvec must be the adjoint (conjugate transpose) of {name}.matvec; got a "
            f"relative mismatch of {mismatch:.2g} in the dot-product test, and "
            f"<u, rmatvec(matvec(u))> / |matvec(u)|^2 = {gain:.3g} instead of 1. Check the scale "
            f'(norm="ortho" in both FFTs), the complex conjugates and the flip of a kernel'
        )
    return has_complex_domain
