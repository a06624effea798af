"""Releases and models as text for a terminal."""

import json
from datetime import UTC

from streampz.model import Model
from streampz.registry.channel import Release

SHOWN = ("cde_loss", "pit_ks", "nmad", "outlier_rate")


def history_text(name: str, numbers: list[int], releases: list[Release]) -> str:
    """The current model, then each number, newest first. One with no release is damaged."""
    sound = {release.number: release for release in releases}
    current = sound[numbers[-1]].digest if numbers[-1] in sound else "unknown"
    lines = [release_line(sound[n]) if n in sound else f"{n:4}  DAMAGED" for n in reversed(numbers)]
    return "\n".join([f"{name}: {current}", *lines])


def release_line(release: Release) -> str:
    remarks = []
    if release.forced:
        objections = "; ".join(release.gate.objections) if release.gate else ""
        remarks.append(f"FORCED ({objections})" if objections else "FORCED")
    if release.note:
        # Quoted, so that a note cannot pass for a line of history.
        remarks.append(repr(release.note))
    time = f"{release.time.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
    cells = [f"{release.number:4}", time, f"{release.action:8}", release.digest[:12]]
    return "  ".join(cells + remarks)


def model_facts(model: Model) -> dict:
    return {
        "digest": model.digest,
        "bands": model.bands,
        "grid": [model.grid.z_min, model.grid.z_max, model.grid.points],
        "members": model.members,
        "default_combination": model.default_combination,
    } | model.manifest


def model_text(model: Model) -> str:
    facts = model_facts(model)
    scores = facts.get("oob", {}).get(model.default_combination, {})
    rows = {name: value for name, value in facts.items() if name not in ("oob", "importance")}
    rows |= {f"out-of-bag {name}": round(scores[name], 4) for name in SHOWN if name in scores}
    texts = {name: own if isinstance(own, str) else json.dumps(own) for name, own in rows.items()}
    return "\n".join(f"{name:25}{text}" for name, text in texts.items())
