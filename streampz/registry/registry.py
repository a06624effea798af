"""The artifacts of a registry, each stored once under its digest."""

import re
from contextlib import suppress
from pathlib import Path

from streampz._util.urls import redacted
from streampz.errors import ArtifactError
from streampz.model import Model
from streampz.model.storage import artifact
from streampz.registry.channel import CHANNEL_NAME, Channel
from streampz.registry.store import RegistryError, Store, open_store

MARKER, MARKER_TEXT = "streampz-registry.json", b'{"format_version": 1}\n'
MODEL_FILE = re.compile(r"([0-9a-f]{64})\.spz")


def stored_model(store: Store, path: str, name: str, gate_path: str) -> Model:
    def beside() -> bytes | None:
        with suppress(FileNotFoundError):
            return store.read(gate_path)
        return None

    return Model(store.read(path), name, beside)


def _model_path(digest: str) -> str:
    return f"models/{digest}.spz"


def _gate_path(digest: str) -> str:
    """Gate samples hold spectra, so they have a folder that workers need no right to read."""
    return f"gate-samples/{digest}.gate"


class Registry:
    def __init__(self, url: str | Path) -> None:
        self.url = redacted(str(url))
        if "#" in self.url.rpartition("/")[2]:
            raise RegistryError(f"{self.url} names a channel; give the registry alone, and the channel as --channel")
        if Path(url).is_file():
            raise RegistryError(f"{self.url} is a file; a registry is a folder, or a URL such as s3://bucket/models")
        self.store = open_store(str(url))

    def channel(self, name: str) -> Channel:
        return Channel(self.store, self.url, name)

    def channels(self) -> list[Channel]:
        names = self.store.names("channels")
        return [self.channel(name) for name in names if CHANNEL_NAME.fullmatch(name)]

    def digests(self) -> list[str]:
        return [match[1] for match in map(MODEL_FILE.fullmatch, self.store.names("models")) if match]

    def find(self, name: str) -> str:
        """The digest that a channel's name, or the start of a digest, stands for."""
        if release := self.channel(name).latest():
            return release.digest
        matches = [digest for digest in self.digests() if digest.startswith(name)]
        if len(matches) != 1:
            raise RegistryError(
                f"{self.url} has no channel {name!r}, and {len(matches)} models whose digest starts so; "
                "see `streampz model list`"
            )
        return matches[0]

    def model(self, digest: str) -> Model:
        """Load an artifact, and check that it is the one that its name promises."""
        try:
            model = stored_model(self.store, _model_path(digest), "its file", _gate_path(digest))
            if model.digest == digest:
                return model
            fault = f"it holds model {model.digest[:12]}"
        except FileNotFoundError:
            fault = "its file is missing"
        except ArtifactError as error:
            fault = str(error).removesuffix("; copy it again")
        raise ArtifactError(
            f"model {digest[:12]} in {self.url} cannot be used ({fault}); publish a good copy of it, or roll back"
        )

    def add(self, model: Model) -> None:
        """Store a model and its gate sample, or repair a damaged copy."""
        self._check_exclusive_writes()
        try:
            self.model(model.digest)
        except ArtifactError:
            self.store.write(_model_path(model.digest), model.stored)
        if (sample := model.gate_sample()) and sample.model:
            self.store.write(_gate_path(model.digest), artifact.encode_gate_sample(sample))

    def _check_exclusive_writes(self) -> None:
        """Some S3 servers ignore a write's condition, and let one publisher overwrite another."""
        if self.store.create(MARKER, MARKER_TEXT) and self.store.create(MARKER, MARKER_TEXT):
            raise RegistryError(
                f"{self.url} ignores conditional writes (If-None-Match), which keep a channel's history safe; "
                "upgrade the object store, or use a folder"
            )
        if self.store.read(MARKER) != MARKER_TEXT:
            raise RegistryError(f"{MARKER} in {self.url} is damaged or from a later streampz; restore it, or upgrade")
