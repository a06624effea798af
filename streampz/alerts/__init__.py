"""Alert streams: their framings and formats, and finding each alert's host.

`files`, `feeding` and `memory` read files and tables of alerts. They need pyarrow, so the worker does not import them.
"""

from streampz.alerts.decoding import AlertDecoder

__all__ = ["AlertDecoder"]
