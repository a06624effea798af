"""What training made and found, in words."""

from collections.abc import Iterator, Mapping
from typing import Any

from streampz.model import Model


def describe(model: Model) -> str:
    grid, manifest = model.grid, model.manifest
    filters = ",".join(manifest["recipe"]["filters"]) or "unknown, so no templates or simulation: give --filters"
    lines = [
        f"model {model.digest[:12]}, {_sources(manifest)}",
        f"bands {','.join(model.bands)}; redshifts {grid.z_min:g} to {grid.z_max:g} at {grid.points} points",
        f"filters {filters}",
        f"members {', '.join(model.members)}",
        *_findings(manifest),
    ]
    if scores := manifest["oob"].get(model.default_combination):
        lines.append(
            f"combined by {model.default_combination}; out of bag, CDE loss {scores['cde_loss']:.2f}, "
            f"NMAD {scores['nmad']:.4f}, outliers {scores['outlier_rate']:.1%}"
        )
    return "\n  ".join(lines)


def _sources(manifest: Mapping[str, Any]) -> str:
    simulated = manifest.get("simulated_share", 0)
    if manifest["n_train"]:
        filling = f", and simulated ones with {simulated:.1%} of the weight" if simulated else ""
        return f"from {manifest['n_train']:,} galaxies{filling}"
    if not simulated:
        return "of templates only"
    tuned = f", tuned to {manifest['n_tuning']} spectra" if manifest["n_tuning"] else ""
    return f"which rests on simulation{tuned}: check it with `streampz evaluate` on any spectra that you have"


def _findings(manifest: Mapping[str, Any]) -> Iterator[str]:
    target = manifest.get("target")
    base = "the spectra" if manifest["n_train"] else "the simulator"
    if offsets := manifest.get("offsets"):
        yield f"offsets from {base}, in mag: {_by_band(offsets, '+.3f')}"
    elif target:
        yield f"offsets from {base} are not fitted, as too few of the target's galaxies are as bright"
    if target and (ratios := target["error_ratios"]):
        yield f"depth, as errors over the spectra's: {_by_band(ratios, '.2f')}"
    if target and manifest["n_train"]:
        yield f"the spectra cover {target['covered']:.0%} of the target, in a sample of {target['rows']:,}"


def _by_band(values: Mapping[str, float], form: str) -> str:
    return ", ".join(f"{band} {value:{form}}" for band, value in values.items())
