"""Incremental NMF with exponential forgetting."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Self

from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from sparsekit._nmf_core.online_updates import UpdateOptions
from sparsekit._shared.flat_state import FlatState, add_prefix, select_prefix
from sparsekit._shared.validation import DEFAULT_MAX_MEMORY, as_count, as_number
from sparsekit.nmf._estimator import BaseOnlineNMF
from sparsekit.nmf._options import Loss, as_string_option, check_kl_options, is_kl_loss
from sparsekit.nmf._samples import as_sparseness, validate_and_get_max
from sparsekit.nmf._streaming.online_kl import OnlineKL
from sparsekit.nmf._streaming.sparse_rows import SparseOnlineNMF
from sparsekit.storage import register_estimator

_DEFAULT_FORGETTING = 0.01
_SPARSE_DENSITY = 1 / 16  # below this density, the default forgetting is proportional to it


@register_estimator
@dataclass(eq=False, repr=False)
class IncrementalNMF(BaseOnlineNMF):
    """Online NMF with exponential forgetting, in constant time and memory per sample.

    For sample y_t it decreases, over the components W >= 0 and the newest code h_t >= 0, the
    weighted mean, with weights ``(1 - forgetting)^(t - j)``, of

        |y_j - W h_j|^2 / 2  +  sparseness |y_j| sum(h_j)  +  smoothness |h_j - h_(j-1)|^2 / 2.

    Under the Kullback-Leibler (KL) divergence it runs online EM with the same weights. A row of a
    SciPy sparse matrix costs only its non-zeros; under squared error that requires HALS with one
    iteration, the default, and closely approximates the update for the same row in a dense array.

    The result is deterministic and independent of the batch sizes passed to ``partial_fit``. An
    unused component is reinitialized from the newest residual. An all-zero sample gets a zero code
    and does not update the model.

    Parameters
    ----------
    n_components : int
        The rank.
    beta_loss : "frobenius" or "kullback-leibler"
        Squared error, or the KL divergence for counts, which takes neither penalty.
    forgetting : float in [0, 1], optional
        The forgetting factor (eta in the lessons, alpha in the paper). The effective window is
        about ``1 / forgetting`` samples; 0 weights all samples equally. The default is 0.01, and
        proportionally less for a row in which under 1/16 of the entries are non-zero, so that the
        window holds about six non-zeros per feature.
    sparseness : float in [0, 1)
        The l1 penalty, relative to each sample's norm. Larger values give sparser codes.
    smoothness : float, at least 0
        The penalty on differences of consecutive codes. ``transform`` ignores it.
    method : "hals" or "multiplicative"
        An exact NNLS code and a HALS sweep, or the published multiplicative updates. It has no
        effect under KL, whose updates are always multiplicative.
    max_iter : int, optional
        Iterations per sample, none of which increases the objective. The default is 1 for HALS
        and 100 for multiplicative updates.
    tol : float
        Stop iterating on a sample when the relative change of its squared error is below this.
        Under KL, the change is that of its code.
    max_memory : float
        Memory limit for the model, in bytes.

    Attributes
    ----------
    components_ : (n_components, n) array
        Rows of unit l2 norm (zero until first used), or of sum 1 under KL
    codes_ : (m, n_components) array
        The code of each row of the last call, at the time of its update.
    errors_ : (m,) array
        The reconstruction error ``|y - W h|`` of each of those rows before its update, a novelty
        score. It is accurate to about ``1e-3 |y|``. Under KL it is ``sqrt(2 KL)``.
    cost_ : float
        The weighted mean above. Under KL, that of each row's divergence before its update.
    kkt_residual_ : float
        The violation of the KKT conditions for W. With S_yh and S_hh the weighted means of
        ``y h'`` and ``h h'``, it is ``|min(W diag(S_hh), W S_hh - S_yh)| / |S_yh|``. It is not
        defined under KL, whose update of W is in closed form.
    n_samples_seen_ : int
    n_iter_ : int
        The largest iteration count of a row in the last call.

    References
    ----------
    Bucak and Gunsel, Pattern Recognition 2009; Cappé and Moulines, JRSS B 2009 (online EM).
    Taught in lesson 10.

    Examples
    --------
    >>> model = IncrementalNMF(1, forgetting=0.5)
    >>> for sample in [[3, 4]] * 5 + [[4, 3]] * 20:
    ...     _ = model.partial_fit([sample])
    >>> model.components_.round(3)
    array([[0.8, 0.6]])
    """

    n_components: int = 2
    _: KW_ONLY
    beta_loss: Loss = "frobenius"
    forgetting: float | None = None
    sparseness: float = 0.0
    smoothness: float = 0.0
    method: str = "hals"
    max_iter: int | None = None
    tol: float = 1e-4
    max_memory: float = DEFAULT_MAX_MEMORY

    @property
    def cost_(self) -> float:
        check_is_fitted(self)
        model = self._online_model
        return float((model if self._has_kl_model() else model.apply_decay()).compute_objective())

    @property
    def kkt_residual_(self) -> float:
        check_is_fitted(self)
        if self._has_kl_model():
            raise AttributeError('kkt_residual_ requires beta_loss="frobenius"')
        return float(self._online_model.apply_decay().compute_kkt_residual())

    def _has_kl_model(self) -> bool:
        return isinstance(self._online_model, OnlineKL)

    def _fit_samples(self, X: ArrayLike, *, reset: bool) -> Self:
        rank = as_count(self.n_components, "n_components")
        use_kl = is_kl_loss(self.beta_loss)
        method = as_string_option(self.method, "method", ("hals", "multiplicative"))
        use_multiplicative = method == "multiplicative" or use_kl
        default_max_iter = 100 if use_multiplicative else 1
        forgetting = _DEFAULT_FORGETTING
        if self.forgetting is not None:
            forgetting = as_number(self.forgetting, "forgetting", 0, 1)
        sparseness = as_sparseness(self.sparseness)
        smoothness = as_number(self.smoothness, "smoothness", 0, 1e6)
        max_iter = (
            default_max_iter if self.max_iter is None else as_count(self.max_iter, "max_iter")
        )
        tol = as_number(self.tol, "tol", 0)
        if use_kl:
            check_kl_options(sparseness=sparseness, smoothness=smoothness)
        Y = self._validate_input(X, reset=reset)
        max_value = validate_and_get_max(Y)
        if reset:
            self._check_memory(rank, "lower n_components")
            self._online_model = (OnlineKL if use_kl else SparseOnlineNMF)(Y.shape[1], rank, 0.0)
            self.n_samples_seen_ = 0
        elif rank != self._online_model.rank:
            raise ValueError(
                f"n_components changed from {self._online_model.rank} to {rank} between calls to "
                "partial_fit; call fit to reset the model"
            )
        elif use_kl != self._has_kl_model():
            raise ValueError(
                f"beta_loss changed to {self.beta_loss!r} between calls to partial_fit; call fit "
                "to reset the model"
            )
        self._online_model.rescale_for_peak(max_value)
        full_nnz = math.ceil(_SPARSE_DENSITY * Y.shape[1]) if self.forgetting is None else 0
        options = UpdateOptions(
            forgetting, sparseness, smoothness, max_iter, tol, full_nnz=full_nnz
        )
        arguments = (Y, options) if use_kl else (Y, options, use_multiplicative)
        self.codes_, self.errors_, self.n_iter_ = self._online_model.partial_fit(*arguments)
        self.n_samples_seen_ += Y.shape[0]
        return self

    def _export_state(self) -> FlatState:
        prefix = "kl_stream" if self._has_kl_model() else "stream"
        return add_prefix(prefix, self._online_model.export_state())

    def _import_state(self, state: FlatState) -> None:
        if kl_state := select_prefix("kl_stream", state):
            self._online_model = OnlineKL.from_state(kl_state)
        else:
            self._online_model = SparseOnlineNMF.from_state(select_prefix("stream", state))
