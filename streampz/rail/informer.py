"""The stage that trains a model."""

from typing import Any, ClassVar

from ceci.config import StageParameter
from rail.core.data import DataHandle, ModelHandle
from rail.estimation.informer import CatInformer

from streampz import catalogs, training
from streampz.rail import parameters
from streampz.rail.handle import StreampzHandle
from streampz.rail.parameters import RailColumns, optional, shared
from streampz.rail.stage import StreampzStage
from streampz.training.summary import describe


class StreampzInformer(StreampzStage, CatInformer):
    """Train a streampz model on galaxies with true redshifts, and fit it to a `target` if there is one."""

    name = "StreampzInformer"
    entrypoint_function = "inform"
    outputs: ClassVar = [("model", StreampzHandle)]
    config_options: ClassVar = {
        **CatInformer.config_options,
        **parameters.COMMON,
        **shared("redshift_col", "filter_list", "zmin", "zmax", "nzbins"),
        "target": optional(
            str, "A catalogue in the same columns, with photometry like that which the model will serve"
        ),
        "target_where": optional(str, "A condition that selects rows of the target"),
        "where": optional(str, "A condition that selects training galaxies"),
        "weight_column": optional(str, "The column that weighs the training galaxies"),
        "templates": optional(list, "Files of template spectra, in place of the built-in ones"),
        "preset": StageParameter(str, "default", msg="default, or paper"),
        "follow_nz": StageParameter(bool, False, msg="Whether the catalogue shares the spectra's sky and reduction"),
        "seed": StageParameter(int, 0, msg="Seeds every random choice"),
    }
    _target: Any = None

    def inform(self, training_data: Any, target: Any = None, **kwargs: Any) -> ModelHandle:
        """Train on a table or a handle. `target` is another of either, in place of the parameter's file."""
        self._target = target() if isinstance(target, DataHandle) else target
        return super().inform(training_data, **kwargs)

    def run(self) -> None:
        config, columns = self.config, RailColumns.of(self.config)
        recipe = training.Recipe.build(
            bands=columns.bands,
            filters=parameters.filters(config),
            grid=(config.zmin, config.zmax, config.nzbins),
            **{name: config[name] for name in ("templates", "preset", "follow_nz", "seed")},
        )
        options = {name: config[name] for name in ("target_where", "where", "weight_column") if config[name]}
        options |= {"profile": columns.profile, "redshift_column": config.redshift_col, "id_column": "none"}
        table = self.photometry_table(self.get_data("input"))
        source = config.target if self._target is None else self.photometry_table(self._target)
        spectra, target = catalogs.read_training(table, source, recipe.bands, options)
        spectra, target = (None if read is None else columns.with_limits(read) for read in (spectra, target))
        self.model = training.train(spectra, recipe, self.threads, target=target)
        self.log.info(describe(self.model))
        self.add_data("model", self.model)

    def _finalize_tag(self, tag: str) -> str | None:
        """Once the model has its final name, put the gate sample beside it."""
        if path := super()._finalize_tag(tag):
            self.model.save(path)
        return path
