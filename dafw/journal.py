"""What a stage tells the user as it works: progress, curves and warnings.

Stages know domains only by position, since a renamed domain reuses their results. They write
`@0` for the source and `@1`, `@2`... for the targets, and the names are put in for display.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

Curves = dict[str, list[tuple[int, float]]]


def with_names(text: str, domains: Sequence[str]) -> str:
    names = {f"@{index}": name for index, name in enumerate(domains)}
    return re.sub(r"@\d+", lambda place: names.get(place[0], place[0]), text)


@dataclass
class Journal:
    domains: Sequence[str] = ()
    progress: Callable[[int, int], None] = lambda done, total: None
    plot: Callable[[str, int, float], None] = lambda tag, step, value: None
    #: Gets each step's values under their raw tags. A search may end the stage from in there.
    watch: Callable[[Mapping[str, float]], None] = lambda values: None
    curves: Curves = field(default_factory=dict)

    def record(self, step: int, values: Mapping[str, float]) -> None:
        for tag, value in values.items():
            self.curves.setdefault(tag, []).append((step, value))
            self.plot(self.with_names(tag), step, value)
        self.watch(values)

    def restore(self, curves: Curves) -> None:
        by_step: dict[int, dict[str, float]] = {}
        for tag, points in curves.items():
            for step, value in points:
                by_step.setdefault(step, {})[tag] = value
        for step in sorted(by_step):
            self.record(step, by_step[step])

    def with_names(self, text: str) -> str:
        return with_names(text, self.domains)
