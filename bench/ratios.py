"""Reporting medians against their baselines."""

import json
import math
import statistics
import sys
from collections.abc import Mapping
from dataclasses import dataclass

from bench.rig import MACHINE

Timings = dict[str, list[float]]


def conclude(
    timings: Timings, limits: dict[str, tuple[str, float]], warm_up: int, *, as_json: bool
) -> None:
    """Each limit is a baseline and a multiple of it. Exits 1 if one is missed."""
    median = {name: statistics.median(times[warm_up:]) * 1000 for name, times in timings.items()}
    rows: list[dict[str, object]] = []
    lines = [MACHINE]
    for name, milliseconds in sorted(median.items()):
        rows.append({"name": name, "median_ms": milliseconds})
        lines.append(f"{name:28}{milliseconds:8.2f} ms")
        if name in limits:
            baseline, limit = limits[name]
            ratio = milliseconds / median[baseline]
            rows[-1] |= {"of": baseline, "ratio": ratio, "limit": limit, "met": ratio <= limit}
            verdict = "met" if ratio <= limit else "MISSED"
            lines[-1] += f"{ratio:7.2f}x {baseline}, limit {limit}x: {verdict}"
    print(json.dumps(rows, indent=2) if as_json else "\n".join(lines))
    sys.exit(not all(row.get("met", True) for row in rows))


def conclude_figures(
    figures: dict[str, float], limits: Mapping[str, float], *, as_json: bool, heading: str = MACHINE
) -> None:
    """Each limit is the most that its figure may be. Exits 1 if one is missed."""
    missed = [name for name, limit in limits.items() if figures[name] > limit]
    lines = [heading]
    for name, value in figures.items():
        verdict = "MISSED" if name in missed else "met"
        limit = f"  limit {limits[name]}: {verdict}" if name in limits else ""
        lines.append(f"{name:22}{value:9.3f}{limit}")
    print(json.dumps(figures, indent=2) if as_json else "\n".join(lines))
    sys.exit(bool(missed))


@dataclass(frozen=True)
class Target:
    name: str
    value: float
    unit: str
    at_most: float = math.inf
    at_least: float = 0
    detail: str = ""


def conclude_on(targets: list[Target]) -> None:
    """Exits 1 if one is missed."""
    print(MACHINE)
    missed = [x for x in targets if not x.at_least <= x.value <= x.at_most]
    width = max(38, *(len(x.name) for x in targets))
    for x in targets:
        bound = f"at least {x.at_least:g}" if x.at_least else f"at most {x.at_most:g}"
        verdict = "MISSED" if x in missed else "met"
        if not x.at_least and x.at_most == math.inf:
            bound = verdict = ""
        print(f"{x.name:{width}}{x.value:8.2f} {x.unit:3} {bound:14}{verdict:8}{x.detail}")
    sys.exit(bool(missed))
