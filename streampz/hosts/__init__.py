"""Finding a transient's host galaxies by position, in memory-mapped indexes of catalogues."""

from streampz.hosts.building import Sources, build
from streampz.hosts.fetching import LoadedHosts
from streampz.hosts.index import HostIndex
from streampz.hosts.layers import Layers
from streampz.hosts.matches import Matches
from streampz.hosts.matching import match
from streampz.hosts.sky import on_sky

__all__ = ["HostIndex", "Layers", "LoadedHosts", "Matches", "Sources", "build", "match", "on_sky"]
