"""The stage that gives each galaxy its PDF."""

import logging
from collections.abc import Iterable
from typing import Any, ClassVar

import numpy as np
import qp
from ceci.config import StageParameter
from rail.core.data import TableHandle
from rail.core.enums import DistributionType
from rail.estimation.estimator import CatEstimator

from streampz import profiles
from streampz.convention import name_offsets
from streampz.errors import InputError
from streampz.grid import Grid
from streampz.model import Model
from streampz.model.locus import MOST_MEASURED
from streampz.photometry import Galaxies
from streampz.rail import parameters
from streampz.rail.ensembles import NO_REDSHIFT, mark_missing, to_ensemble
from streampz.rail.handle import StreampzHandle
from streampz.rail.parameters import RailColumns, optional
from streampz.rail.stage import StreampzStage
from streampz.sampling import UniformSample

log = logging.getLogger("streampz")


class StreampzEstimator(StreampzStage, CatEstimator):
    """Estimate redshifts with a streampz model, from the informer or from `streampz train`."""

    name = "StreampzEstimator"
    entrypoint_function = "estimate"
    inputs: ClassVar = [("model", StreampzHandle), ("input", TableHandle)]
    config_options: ClassVar = {
        **CatEstimator.config_options,
        **parameters.COMMON,
        "zmin": optional(float, "The lowest redshift of the output's grid; by default the model's"),
        "zmax": optional(float, "The highest redshift of the output's grid; by default the model's"),
        "nzbins": optional(int, "The number of points in the output's grid; by default the model's"),
        "combine": optional(str, "A combination or one member; by default the model's own choice"),
        "missing": StageParameter(list, [], msg="The model's bands to go without, such as [u]"),
    }

    @classmethod
    def default_distribution_type(cls) -> DistributionType:
        return DistributionType.posterior

    def run(self) -> None:
        """RAIL's own loop collects garbage after every chunk, which takes longer than predicting it."""
        model = self._opened_model()
        grid, columns = self._grid(model), RailColumns.of(self.config, model.bands)
        sample, no_estimate = UniformSample(MOST_MEASURED), 0
        self._initialize_run()
        for start, end, table in self._chunks():
            galaxies = columns.with_limits(self._galaxies(table, start, model, columns))
            estimates = model.predict(galaxies, combine=self.config.combine, threads=self.threads)
            is_first = self._output_handle is None
            self._do_chunk_output(to_ensemble(estimates, grid), start, end, is_first, self._carried(table))
            sample.add(galaxies)
            no_estimate += int(np.isnan(estimates.z_mode).sum())
        if not sample.offered:
            raise InputError("the input has no galaxies, and a qp ensemble cannot be empty")
        self._finalize_run()
        if no_estimate:
            log.warning("%d galaxies have no estimate; their PDFs are flat, and zmode is %g", no_estimate, NO_REDSHIFT)
        for sentence in name_offsets(model.offsets(sample.galaxies)).values():
            log.warning("%s", sentence)

    def calculate_point_estimates(self, qp_dist: qp.Ensemble, grid: Any = None) -> qp.Ensemble:
        grid = qp_dist.dist.xvals if grid is None else grid
        return mark_missing(super().calculate_point_estimates(qp_dist, grid))

    def _calculate_best_point_estimate(self, qp_dist: qp.Ensemble, grid: Any = None) -> np.ndarray:
        return super()._calculate_best_point_estimate(qp_dist, qp_dist.dist.xvals)

    def _chunks(self) -> Iterable[tuple[int, int, Any]]:
        """RAIL reads a file in chunks. A table in memory is one chunk, and may lack the group."""
        handle = self.get_handle("input", allow_missing=True)
        if handle.is_written:
            return self.input_iterator("input")
        table = self.photometry_table(handle.data)
        self._input_length = len(table[profiles.tables.column_names(table)[0]])
        return [(0, self._input_length, table)]

    def _carried(self, table: Any) -> dict[str, np.ndarray]:
        """The columns that RAIL copies to the output. Its writer takes only plain arrays of numbers."""
        names = {self.config.id_col, self.config.redshift_col} & set(profiles.tables.column_names(table))
        columns = {name: np.asarray(table[name]) for name in names}
        return {name: column for name, column in columns.items() if column.dtype.kind in "iuf"}

    def _opened_model(self) -> Model:
        model = self.open_model(**self.config)
        if model is None and self.get_handle("model", allow_missing=True).is_written:  # from an earlier stage
            model = self.get_data("model")
        if not isinstance(model, Model):
            raise InputError(f"model must be a streampz model, its file or its handle, not {type(model).__name__}")
        return model

    def _grid(self, model: Model) -> Grid:
        """What is not set is taken from the model."""
        own: dict[str, Any] = {"zmin": model.grid.z_min, "zmax": model.grid.z_max, "nzbins": model.grid.points}
        return Grid(*(own[name] if self.config[name] is None else self.config[name] for name in own))

    def _galaxies(self, table: Any, start: int, model: Model, columns: RailColumns) -> Galaxies:
        names = profiles.tables.column_names(table)
        layout = profiles.find_layout(
            names,
            model.bands,
            optional=model.optional_bands,
            profile=columns.profile,
            missing=self.config.missing,
            id_column=self.config.id_col if self.config.id_col in names else None,
            redshift_column="none",
        )
        if start == 0:
            profiles.verified(layout, table)
        return layout.read(table, first_row=start)
