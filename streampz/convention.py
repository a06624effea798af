"""What a catalogue's photometry is.

A model holds only for the convention that it was trained on.
"""

import logging
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

NAMED_OFFSET = 0.03  # magnitudes; a smaller one does little harm

log = logging.getLogger("streampz")
_warned: set[tuple[str, str]] = set()


@dataclass(frozen=True)
class Convention:
    """None stands for what the columns do not tell, as with streampz's own names."""

    profile: str | None = None
    kind: str | None = None  # how the light was measured, such as cModel or GAaP
    dereddened: bool | None = None

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any] | None) -> Self:
        """The reverse of `to_dict`. A model that stores nothing has the unknown convention."""
        stored = stored or {}
        return cls(stored.get("profile"), stored.get("kind"), stored.get("dereddened"))

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        dust = {True: ", dereddened", False: ", not dereddened", None: ""}[self.dereddened]
        return " ".join(filter(None, [self.profile, self.kind, "photometry"])) + dust

    def mismatch(self, trained: Mapping[str, Any] | None) -> str | None:
        """A sentence, if this is known to differ from a model's `manifest["photometry"]`."""
        other = self.from_dict(trained)
        dust_differs = {self.dereddened, other.dereddened} == {True, False}
        if not (dust_differs or self._measured_otherwise(other)):
            return None
        return (
            f"the model was trained on {other}, but this is {self}; the redshifts may be biased, "
            "so give it the photometry that it was trained on, or train on this"
        )

    def _measured_otherwise(self, other: Self) -> bool:
        if not (self.kind and other.kind):
            return False
        other_survey = bool(self.profile and other.profile) and self.profile != other.profile
        return other_survey or self.kind.lower() != other.kind.lower()


def warn_of_mismatch(
    convention: Convention,
    trained: Mapping[str, Any] | None,
    digest: str,
) -> None:
    """Log the mismatch with this model once, however many chunks or messages follow."""
    if (sentence := convention.mismatch(trained)) and (digest, sentence) not in _warned:
        _warned.add((digest, sentence))
        log.warning("%s", sentence)


def name_offsets(offsets: Mapping[str, float]) -> dict[str, str]:
    """A sentence for each of `Model.offsets` that is large enough to bias redshifts."""
    return {
        f"offset_{band}": f"The offset of band {band} is {offset:+.2f} mag: here it is "
        f"{'fainter' if offset > 0 else 'brighter'} than the model expects, which biases redshifts. "
        "Train with this catalogue as --target."
        for band, offset in offsets.items()
        if abs(offset) >= NAMED_OFFSET
    }
