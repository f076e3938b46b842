"""The choice of loss, which the batch and incremental estimators share."""

from typing import Literal, get_args

from sparsekit._shared.validation import as_option

type Loss = Literal["frobenius", "kullback-leibler"]
_LOSSES = get_args(Loss.__value__)


def is_kl_loss(beta_loss: Loss) -> bool:
    return as_string_option(beta_loss, "beta_loss", _LOSSES) == "kullback-leibler"


def as_string_option(value: str, name: str, options: tuple[str, ...]) -> str:
    """Call ``as_option`` only for an invalid value: it takes 5% of a small ``partial_fit``."""
    return value if isinstance(value, str) and value in options else as_option(value, name, options)


def check_kl_options(method: str = "auto", **penalties: float) -> None:
    """Raise ``ValueError`` for HALS or a non-zero penalty, which need squared error."""
    unsupported = [f"{name}={value:g}" for name, value in penalties.items() if value]
    if method == "hals":
        unsupported.append('method="hals"')
    if unsupported:
        raise ValueError(
            f'{" and ".join(unsupported)} cannot be used with beta_loss="kullback-leibler"; '
            'remove it, or pass beta_loss="frobenius"'
        )
