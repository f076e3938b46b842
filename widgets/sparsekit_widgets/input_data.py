"""The input data of a widget."""

from dataclasses import dataclass, field

from sparsekit_widgets.pipeline import Pipeline


class AmbiguousFileError(ValueError):
    """An upload that cannot be read until the user selects options. The file is not deleted."""


@dataclass(frozen=True)
class InputData[Value]:
    """A built-in sample, an uploaded file or a constructor argument, and how it was loaded.

    Attributes
    ----------
    value : object
        The loaded data, in a type that the widget defines.
    pipeline : Pipeline
        The calls that loaded it. The widget's stages continue this pipeline.
    stem : str
        The prefix of the names of saved files.
    note : str
        A status message about preprocessing, such as downsampling.
    is_user_data : bool
        False for a built-in sample.
    """

    value: Value
    pipeline: Pipeline = field(default_factory=Pipeline)
    stem: str = ""
    note: str = ""
    is_user_data: bool = False
