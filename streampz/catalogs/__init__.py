"""Catalogues in, results out, in the formats that astronomers use."""

from streampz.catalogs.catalog import Catalog, Chunk, read

__all__ = ["Catalog", "Chunk", "read"]
