"""Sparse coding, recovery and deblurring with the lp penalty ``sum |x|^p``, for p in [0, 1]."""

from sparsekit.lp import reference
from sparsekit.lp._alternative_thresholding import gst_by_table, gst_closed_form, itm
from sparsekit.lp._coding.path import SparseCodePath, max_lam, sparse_code_path
from sparsekit.lp._coding.problem import SparseCode
from sparsekit.lp._coding.pursuit import matching_pursuit, omp
from sparsekit.lp._coding.sparse_code import sparse_code, sparse_code_steps
from sparsekit.lp._deblurring.blind import KernelEstimate, estimate_kernel, estimate_kernel_steps
from sparsekit.lp._deblurring.deconvolve import (
    Deconvolution,
    deconvolve,
    deconvolve_steps,
    estimate_blur_noise,
)
from sparsekit.lp._estimators.classifier import Representation, SparseRepresentationClassifier
from sparsekit.lp._estimators.dictionary_learning import DictionaryLearning
from sparsekit.lp._linear_model.regression import LpRegression
from sparsekit.lp._reconstruction.reconstruct import (
    Reconstruction,
    reconstruct_image,
    reconstruct_image_steps,
)
from sparsekit.lp._recovery.phase_diagram import PhaseDiagram, phase_diagram, phase_diagram_steps
from sparsekit.lp._recovery.recover import recover, recover_steps
from sparsekit.lp._thresholding import gst, gst_threshold

__all__ = [
    "Deconvolution",
    "DictionaryLearning",
    "KernelEstimate",
    "LpRegression",
    "PhaseDiagram",
    "Reconstruction",
    "Representation",
    "SparseCode",
    "SparseCodePath",
    "SparseRepresentationClassifier",
    "deconvolve",
    "deconvolve_steps",
    "estimate_blur_noise",
    "estimate_kernel",
    "estimate_kernel_steps",
    "gst",
    "gst_by_table",
    "gst_closed_form",
    "gst_threshold",
    "itm",
    "matching_pursuit",
    "max_lam",
    "omp",
    "phase_diagram",
    "phase_diagram_steps",
    "reconstruct_image",
    "reconstruct_image_steps",
    "recover",
    "recover_steps",
    "reference",
    "sparse_code",
    "sparse_code_path",
    "sparse_code_steps",
]
