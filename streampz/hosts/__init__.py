"""Finding an alert's host galaxy by position, in a memory-mapped index of a photometric catalogue."""

from streampz.hosts.building import Sources, build
from streampz.hosts.index import HostIndex
from streampz.hosts.matching import Matches, match
from streampz.hosts.sky import on_sky

__all__ = ["HostIndex", "Matches", "Sources", "build", "match", "on_sky"]
