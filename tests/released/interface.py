"""The strings that users' programs depend on: names, parameters, options and table columns."""

import inspect
import re

import numpy as np
import pandas as pd

import sparsekit
import sparsekit_widgets
from sparsekit import datasets, nmf, video
from tests.contract.table import PUBLIC, load_cases
from tests.released.estimators import fit_estimators, get_fitted_attributes

_FREE_TEXT_PARAMETERS = ("path", "folder", "progress", "bag", "label", "ignore", "encoding")


def get_parameter_names(function):
    try:
        parameters = inspect.signature(function).parameters
    except (TypeError, ValueError):  # fmt: skip
        return []
    return [name for name in parameters if name != "self"]


def list_public_names():
    """Map each public name, method and field to its parameter names."""
    modules = [getattr(sparsekit, name) for name in sparsekit.__all__]
    modules = [*filter(inspect.ismodule, modules), sparsekit_widgets]
    names = {}
    for module in modules:
        for name in module.__all__:
            value = getattr(module, name)
            names[f"{module.__name__}.{name}"] = get_parameter_names(value)
            if inspect.isclass(value) and module is not sparsekit_widgets:
                for member in _list_public_members(value):
                    parameters = get_parameter_names(getattr(value, member))
                    names[f"{module.__name__}.{name}.{member}"] = parameters
            elif inspect.ismodule(value):
                for member, function in inspect.getmembers(value, inspect.isfunction):
                    if function.__module__ == value.__name__ and not member.startswith("_"):
                        names[f"{value.__name__}.{member}"] = get_parameter_names(function)
    return names


def _list_public_members(cls):
    bases = [base for base in cls.__mro__ if base.__module__.startswith("sparsekit")]
    members = {member for base in bases for member in vars(base)}
    return sorted(member for member in members if not member.startswith(("_", "set_")))


def list_option_strings():
    """Map "name(parameter=)" to the strings that the error for an invalid option lists."""
    options = {}
    cases, _ = load_cases()
    for case in cases:
        parameters = [
            *get_parameter_names(PUBLIC[case.name]),
            *(name for name, _ in case.invalid_arguments),
        ]
        for parameter in dict.fromkeys(parameters):
            if parameter in case.arrays or parameter in _FREE_TEXT_PARAMETERS:
                continue
            try:
                case(**{parameter: "?"})
            except Exception as error:  # most parameters are not strings, and list no options
                quoted_options = re.findall(r"'(\w[\w -]*)'", str(error))
                if quoted_options and isinstance(error, ValueError):
                    options[f"{case.name}({parameter}=)"] = sorted(set(quoted_options))
    return options


def list_fitted_attributes():
    """Map each estimator in ``fit_estimators`` to its public fitted attributes."""
    return {name: list(get_fitted_attributes(model)) for name, model, _ in fit_estimators()}


def list_table_columns():
    """Map each public call that returns a table to its index name and columns."""
    frames = np.full((30, 32, 48), 100, np.uint8)
    for index in range(15, 30):
        frames[index, 8:20, index : index + 10] = 250
    boxes = video.track_objects(frames, frame_rate=10)
    X, _ = datasets.make_parts(3, n_samples=30, n_features=12, random_state=0)
    tables = {
        "video.track_objects": boxes,
        "video.object_table": video.object_table(boxes),
        "video.shot_table": video.shot_table(frames, frame_rate=10),
        "video.Transition": pd.DataFrame([video.Transition(4, 4, "cut")]),
        "video.KeyFrame": pd.DataFrame(video.key_frames(frames)),
        "nmf.survey_ranks": nmf.survey_ranks(X, [2, 3], n_runs=3).to_table(),
    }
    return {name: [table.index.name, *table.columns] for name, table in tables.items()}


def list_widget_controls():
    """Map each widget to the control names that its ``set`` method accepts."""
    names = [name for name in sparsekit_widgets.__all__ if re.fullmatch(r"\w+Explorer", name)]
    return {name: list(getattr(sparsekit_widgets, name)().controls) for name in names}


INTERFACES = {
    "options": list_option_strings,
    "attributes": list_fitted_attributes,
    "columns": list_table_columns,
    "controls": list_widget_controls,
}
