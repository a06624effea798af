"""What a MODEL argument names: a file, a file's URL, or REGISTRY#CHANNEL."""

import os
from pathlib import Path

from streampz._util.urls import redacted
from streampz.model import Model
from streampz.model.model import GATE_SUFFIX
from streampz.registry.channel import Channel
from streampz.registry.registry import Registry, stored_model
from streampz.registry.store import RegistryError, open_store

Spec = str | os.PathLike[str]


def locate(spec: Spec) -> tuple[Registry, Channel] | None:
    """The registry and channel that `spec` names. None for a file, even with '#' in its name."""
    url, mark, name = os.fspath(spec).rpartition("#")
    if not mark or Path(spec).is_file():
        return None
    registry = Registry(url)
    return registry, registry.channel(name)


def load(spec: Spec) -> Model:
    """The model in a file, or a channel's current one."""
    if found := locate(spec):
        registry, channel = found
        return registry.model(channel.current().digest)
    spec = os.fspath(spec)
    if "://" in spec:
        folder, _, name = spec.rpartition("/")
        try:
            return stored_model(open_store(folder), name, redacted(spec), name + GATE_SUFFIX)
        except FileNotFoundError:
            raise RegistryError(f"there is no model file at {redacted(spec)}; a channel is REGISTRY#CHANNEL") from None
    if Path(spec).is_dir():
        raise RegistryError(f"{spec} is a folder; if it is a registry, add the channel: {spec}#CHANNEL")
    return Model.load(spec)
