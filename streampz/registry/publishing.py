"""Changing a channel's model: publishing and rolling back."""

from contextlib import suppress
from itertools import pairwise

from streampz.errors import ArtifactError, StreampzError
from streampz.model import Model
from streampz.photometry import Galaxies
from streampz.registry.channel import Action, Channel, Damaged, Release, Superseded
from streampz.registry.gate import judge
from streampz.registry.registry import Registry
from streampz.registry.store import RegistryError
from streampz.registry.verdict import Verdict


class Refused(StreampzError):
    """A candidate is worse than the channel's model, cannot be compared, or was rolled back."""

    def __init__(
        self,
        channel: Channel,
        current: Release,
        candidate: Model,
        verdict: Verdict,
    ) -> None:
        self.verdict = verdict
        super().__init__(
            f"model {candidate.digest[:12]} may not replace {current.digest[:12]} on {channel}: "
            f"{'; '.join(verdict.objections)}. --force overrides this, and is recorded.\n{verdict}".rstrip()
        )


def publish(
    registry: Registry,
    name: str,
    model: Model,
    *,
    holdout: Galaxies | None = None,
    force: bool = False,
    note: str = "",
    action: Action = "publish",
) -> Release | None:
    """Make `model` a channel's current one if it passes the gate.

    Returns None if it already was.
    """
    channel = registry.channel(name)
    # A publisher who loses a race is judged again, against the winner.
    while True:
        last = max(channel.numbers(), default=0)
        current, objections = _standing(channel, last, force)
        if current and current.number == last and current.digest == model.digest:
            registry.add(model)
            return None
        verdict = _verdict(registry, current, model, holdout) if current else Verdict()
        objections += _withdrawal(channel, model.digest) + verdict.objections
        verdict = verdict.model_copy(update={"objections": objections})
        if current and objections and not force:
            raise Refused(channel, current, model, verdict)
        registry.add(model)
        release = Release(
            number=last + 1,
            action=action,
            digest=model.digest,
            fingerprint=model.manifest["fingerprint"],
            previous=current.number if current else None,
            forced=force,
            gate=verdict if last else None,
            note=note,
        )
        with suppress(Superseded):
            return channel.append(release)


def rollback(registry: Registry, name: str, to: int | None = None, note: str = "") -> Release:
    """Return to the model that the current one replaced, or to release `to`.

    Each call goes one further back.

    Of two calls at once the second fails, since going back twice is not what either asked for.
    """
    channel = registry.channel(name)
    last = channel.last_number()
    if to is None:
        current = channel.release(last)
        if (to := current.previous) is None:
            raise RegistryError(f"{channel} has no model before {current.digest[:12]}; name a release with --to")
    if to not in channel.numbers():
        raise RegistryError(f"{channel} has releases 1 to {last}, not {to}; see `streampz model list`")
    target = channel.release(to)
    registry.model(target.digest)  # Never return to an artifact that no worker could load.
    return channel.append(
        Release(
            number=last + 1,
            action="rollback",
            digest=target.digest,
            fingerprint=target.fingerprint,
            previous=target.previous,
            note=note,
        )
    )


def already_trained(channel: Channel, fingerprint: str) -> Release | None:
    """The release made from this data and recipe, if only rollbacks have followed it.

    Counting those keeps a nightly job from undoing a rollback.
    """
    for release in channel.newest_first():
        if release.fingerprint == fingerprint:
            return release
        if release.action != "rollback":
            break
    return None


def _standing(channel: Channel, last: int, force: bool) -> tuple[Release | None, tuple[str, ...]]:
    """The release that a new one would replace, and an objection if that is not release `last`."""
    try:
        return channel.release(last) if last else None, ()
    except Damaged:
        if not force:
            raise
        return next(channel.newest_first(), None), (f"release {last} is damaged",)


def _withdrawal(channel: Channel, digest: str) -> tuple[str, ...]:
    """An objection if this model's last time on the channel ended in a rollback."""
    for successor, release in pairwise(channel.newest_first()):
        if release.digest == digest:
            withdrawn = successor.action == "rollback"
            return (f"it was rolled back in release {successor.number}",) if withdrawn else ()
    return ()


def _verdict(
    registry: Registry,
    current: Release,
    candidate: Model,
    holdout: Galaxies | None,
) -> Verdict:
    candidate.gate_sample()  # a damaged one is the publisher's to mend, and no reason to force
    try:
        return judge(registry.model(current.digest), candidate, holdout)
    except ArtifactError as error:
        return Verdict(objections=(f"there is nothing to compare it with, as {error}",))
