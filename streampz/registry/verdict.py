"""What the gate found, as it is shown and as a channel's history keeps it."""

from pydantic import BaseModel


class Check(BaseModel, frozen=True):
    """One score of both models, where lower is better, and by how much the candidate's may be higher."""

    name: str
    current: float
    candidate: float
    allowance: float

    @property
    def worse(self) -> bool:
        return self.candidate - self.current > self.allowance


class Verdict(BaseModel, frozen=True):
    objections: tuple[str, ...] = ()
    """Why the candidate is refused: empty if it passes."""
    galaxies: int = 0
    source: str = ""
    checks: tuple[Check, ...] = ()

    def __str__(self) -> str:
        lines = []
        if self.checks:
            lines += [f"Compared on {self.galaxies:,} galaxies: {self.source}. Lower is better."]
            lines += [f"{'':14}{'current':>10}{'candidate':>11}{'change':>10}{'allowed':>10}"]
            lines += [
                f"{check.name:14}{check.current:10.4f}{check.candidate:11.4f}"
                f"{check.candidate - check.current:+10.4f}{check.allowance:+10.4f}  {'WORSE' if check.worse else 'ok'}"
                for check in self.checks
            ]
        return "\n".join(lines)
