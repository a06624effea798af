"""Alert streams: their framings and formats, and results as Avro or JSON.

`files` and `feeding` read files of alerts. They need pyarrow, so the worker does not import them.
"""

from streampz.alerts.decoding import AlertDecoder
from streampz.alerts.results import encoder, result_reader

__all__ = ["AlertDecoder", "encoder", "result_reader"]
