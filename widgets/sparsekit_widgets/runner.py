"""Run a widget's stages in the background, and keep their latest partial or final result."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import Any

from sparsekit_widgets.control_group import Settings
from sparsekit_widgets.input_data import InputData
from sparsekit_widgets.pipeline import Pipeline, StageCache
from sparsekit_widgets.worker import Progress, Worker


class StageRunner[Data, Result]:
    """Run ``run_stages`` for the latest settings.

    ``on_progress(fraction, has_new_result)`` is called on the kernel's thread. Its last call for a
    job has ``fraction == 1``, also if the job fails.

    Attributes
    ----------
    is_finished, has_failed : bool
        The outcome of the latest job. Both are False while it is running.
    """

    def __init__(
        self,
        run_stages: Callable[[Pipeline, Data, Settings], Result],
        on_progress: Callable[[float, bool], None],
    ) -> None:
        self._run_stages = run_stages
        self._on_progress = on_progress
        self._worker = Worker()
        self._latest: tuple[Pipeline, Settings] | None = None
        self.is_finished = self.has_failed = False

    @property
    def has_result(self) -> bool:
        return self._latest is not None

    def set_data(self, data: InputData[Data]) -> None:
        """Cancel the running job, and discard everything computed from the previous data."""
        self.cancel()
        self._data = data
        self._cache = StageCache()
        self._latest = None
        self.is_finished = self.has_failed = False

    def run(self, settings: Settings) -> None:
        """Run the stages on the calling thread, and propagate their exceptions."""
        update: Progress | Exception
        try:
            update = Progress(1.0, self._worker.run(self._create_job(settings)))
        except KeyboardInterrupt:
            self._handle_failure()
            raise
        except Exception as error:
            update = error
        self._handle_update(settings, update)

    def start(
        self,
        settings: Settings,
        loop: asyncio.AbstractEventLoop,
        handle_errors: Callable[[], AbstractContextManager[None]],
    ) -> None:
        """Run the stages in the background. Their exceptions are raised in ``handle_errors``."""

        def on_update(update: Progress | Exception) -> None:
            with handle_errors():
                self._handle_update(settings, update)

        self._worker.start(self._create_job(settings), on_update, loop)

    def cancel(self) -> None:
        self._worker.cancel()

    def replay(self, view_values: Mapping[str, Any]) -> tuple[Pipeline, Settings, Result]:
        """Repeat the latest result's calls, evaluating only those that ``view_values`` change.

        The other settings are those of that result, even if a newer job is running.
        """
        assert self._latest is not None
        recorded_pipeline, recorded_settings = self._latest
        settings = Settings(**(vars(recorded_settings) | dict(view_values)))
        pipeline = self._data.pipeline.branch(self._cache, replay=recorded_pipeline)
        return pipeline, settings, self._run_stages(pipeline, self._data.value, settings)

    def _create_job(self, settings: Settings) -> Callable[[], Pipeline]:
        self.is_finished = self.has_failed = False
        pipeline = self._data.pipeline.branch(self._cache)
        data = self._data.value

        def run_job() -> Pipeline:
            self._run_stages(pipeline, data, settings)
            return pipeline

        return run_job

    def _handle_update(self, settings: Settings, update: Progress | Exception) -> None:
        if isinstance(update, Exception):
            self._handle_failure()
            raise update
        if update.result is not None:
            self._latest = update.result, settings
        self.is_finished = update.fraction == 1
        self._on_progress(update.fraction, update.result is not None)

    def _handle_failure(self) -> None:
        self.has_failed = True
        self._on_progress(1.0, False)
