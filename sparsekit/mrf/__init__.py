"""Pairwise Markov random fields: inference, denoising, segmentation and imputation."""

from sparsekit._image.noise import NoiseModel, estimate_noise, measure_noise
from sparsekit.mrf import reference
from sparsekit.mrf._denoising.denoise import denoise
from sparsekit.mrf._denoising.denoise_em import Restoration, denoise_em, denoise_em_steps
from sparsekit.mrf._imputation.imputer import GaussianFieldImputer
from sparsekit.mrf._inpainting.inpaint import inpaint
from sparsekit.mrf._priors.learning import PairHistogram, learn_prior, pair_histogram, prior_fit
from sparsekit.mrf._priors.pairwise import (
    DifferencePrior,
    Gaussian,
    GeneralizedSparse,
    Huber,
    Potts,
    Prior,
    SaturatedQuadratic,
    Tabulated,
    TruncatedLinear,
)
from sparsekit.mrf._priors.potts_lattice import (
    potts_agreement,
    potts_coupling,
    potts_ordered_state,
    potts_transition,
)
from sparsekit.mrf._priors.renormalization import coarse_grain, inverse_renormalize, renormalize
from sparsekit.mrf._propagation.exact import exact_marginals
from sparsekit.mrf._propagation.graph import belief_propagation, belief_propagation_steps
from sparsekit.mrf._propagation.grid import grid_belief_propagation, grid_belief_propagation_steps
from sparsekit.mrf._propagation.grid_map import Labelling, grid_map, grid_map_steps
from sparsekit.mrf._propagation.model import grid_edges
from sparsekit.mrf._propagation.sweeps import Beliefs
from sparsekit.mrf._segmentation.markers import contrast_weights, segment_from_markers
from sparsekit.mrf._segmentation.segment import Segmentation, segment, segment_steps
from sparsekit.mrf._segmentation.upsampling import upsample_labels

__all__ = [
    "Beliefs",
    "DifferencePrior",
    "Gaussian",
    "GaussianFieldImputer",
    "GeneralizedSparse",
    "Huber",
    "Labelling",
    "NoiseModel",
    "PairHistogram",
    "Potts",
    "Prior",
    "Restoration",
    "SaturatedQuadratic",
    "Segmentation",
    "Tabulated",
    "TruncatedLinear",
    "belief_propagation",
    "belief_propagation_steps",
    "coarse_grain",
    "contrast_weights",
    "denoise",
    "denoise_em",
    "denoise_em_steps",
    "estimate_noise",
    "exact_marginals",
    "grid_belief_propagation",
    "grid_belief_propagation_steps",
    "grid_edges",
    "grid_map",
    "grid_map_steps",
    "inpaint",
    "inverse_renormalize",
    "learn_prior",
    "measure_noise",
    "pair_histogram",
    "potts_agreement",
    "potts_coupling",
    "potts_ordered_state",
    "potts_transition",
    "prior_fit",
    "reference",
    "renormalize",
    "segment",
    "segment_from_markers",
    "segment_steps",
    "upsample_labels",
]
