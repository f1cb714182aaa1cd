"""The results as Markdown."""

from dataclasses import dataclass, field

PEER_NAMES = ("ralphy", "ralph-tui")
COLUMNS = ("Workload", "Ralph", *PEER_NAMES, "Ralph ÷ best peer", "Target", "Result")
DIGITS = {"s": 2, "ms": 1, "MB": 0, "bytes": 0}


@dataclass(frozen=True)
class Target:
    text: str
    #: The most that Ralph's figure may be. None if the target cannot be judged.
    limit: float | None


@dataclass(frozen=True)
class Row:
    workload: str
    unit: str
    ralph: float
    targets: list[Target]
    #: None for a peer that did not do the work.
    peers: dict[str, float | None] = field(default_factory=dict)

    def is_missed(self) -> bool:
        return any(self.verdict(target) == "**missed**" for target in self.targets)

    def verdict(self, target: Target) -> str:
        if target.limit is None:
            return "not judged"
        return "met" if self.ralph <= target.limit else "**missed**"

    def figure(self, value: float | None) -> str:
        return (
            "failed" if value is None else f"{value:,.{DIGITS[self.unit]}f} {self.unit}"
        )

    def cells(self) -> list[str]:
        rival = best(self.peers)
        return [
            self.workload,
            self.figure(self.ralph),
            *(
                self.figure(self.peers[name]) if name in self.peers else ""
                for name in PEER_NAMES
            ),
            f"{self.ralph / rival:.2f}" if rival else "",
            "; ".join(target.text for target in self.targets),
            "; ".join(self.verdict(target) for target in self.targets),
        ]


def best(peers: dict[str, float | None]) -> float | None:
    return min((value for value in peers.values() if value is not None), default=None)


def markdown(rows: list[Row]) -> str:
    return markdown_table(list(COLUMNS), [row.cells() for row in rows])


def markdown_table(columns: list[str], rows: list[list[str]]) -> str:
    lines = [columns, ["---"] * len(columns), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
