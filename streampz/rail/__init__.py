"""Stages for RAIL, LSST DESC's framework for photometric redshifts."""

from importlib.util import find_spec

if not (find_spec("rail") and find_spec("rail.core")):
    raise ModuleNotFoundError("streampz.rail needs RAIL; install streampz with its extra, as in pip install '.[rail]'")

from streampz.rail.estimator import StreampzEstimator
from streampz.rail.handle import StreampzHandle
from streampz.rail.informer import StreampzInformer

__all__ = ["StreampzEstimator", "StreampzHandle", "StreampzInformer"]
