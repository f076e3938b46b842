"""Multiple-instance learning by boosting, with ordered weighted averaging (OWA)."""

from sparsekit._io.bags.reading import read_bags
from sparsekit.mil import reference
from sparsekit.mil._additive.milboost import MILBoost
from sparsekit.mil._additive.mirealboost import AGGREGATORS, MIRealBoost
from sparsekit.mil._base import BagClassifier
from sparsekit.mil._ensemble.owa_boost import OWABoost
from sparsekit.mil._instance_transformer import InstanceTransformer
from sparsekit.mil._owa.aggregators import noisy_or, owa
from sparsekit.mil._owa.quantifiers import (
    QUANTIFIERS,
    exponent_for_orness,
    orness,
    owa_weights,
    quantify,
)

__all__ = [
    "AGGREGATORS",
    "QUANTIFIERS",
    "BagClassifier",
    "InstanceTransformer",
    "MILBoost",
    "MIRealBoost",
    "OWABoost",
    "exponent_for_orness",
    "noisy_or",
    "orness",
    "owa",
    "owa_weights",
    "quantify",
    "read_bags",
    "reference",
]
