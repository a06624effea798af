"""What the gate found, as it is shown and as a channel's history keeps it."""

from pydantic import BaseModel


class Check(BaseModel, frozen=True):
    """One score of both models, and how much higher, so worse, the candidate's may be."""

    name: str
    current: float
    candidate: float
    allowance: float

    @property
    def change(self) -> float:
        return self.candidate - self.current

    @property
    def worse(self) -> bool:
        return self.change > self.allowance


class Verdict(BaseModel, frozen=True):
    objections: tuple[str, ...] = ()
    """Why the candidate is refused: empty if it passes."""
    galaxies: int = 0
    source: str = ""
    checks: tuple[Check, ...] = ()

    def __str__(self) -> str:
        if not self.checks:
            return ""
        lines = [
            f"Compared on {self.galaxies:,} galaxies: {self.source}. Lower is better.",
            f"{'':14}{'current':>10}{'candidate':>11}{'change':>10}{'allowed':>10}",
        ]
        for check in self.checks:
            scores = f"{check.current:10.4f}{check.candidate:11.4f}"
            margin = f"{check.change:+10.4f}{check.allowance:+10.4f}"
            lines.append(f"{check.name:14}{scores}{margin}  {'WORSE' if check.worse else 'ok'}")
        return "\n".join(lines)
