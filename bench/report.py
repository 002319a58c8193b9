"""The ratios of one run, as Markdown tables and as a chart."""

import collections
import datetime
import platform
import statistics
from importlib import metadata

import cpuinfo

from fastiou._backends import cython
from fastiou._runtime import machine
from race import OURS

HEADLINE = "Large matrices, against the fastest library"
AGAINST_JAX = "Large matrices, against the formula under `jax.jit`"
AFTER_A_PAUSE = "Large matrices, against `jax.jit`, with calls 1 ms apart"
AGAINST_TORCH_COMPILE = "Large matrices, against torchvision under `torch.compile`"
MEAN_TARGETS = {HEADLINE: 20, AGAINST_JAX: 5, AFTER_A_PAUSE: None, AGAINST_TORCH_COMPILE: None}


def duration(seconds):
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{seconds * scale:.3g} {unit}".replace("1e+03", "1,000")


def times(ratio):
    return f"{ratio:,.0f}×" if ratio >= 20 else f"{ratio:.1f}×" if ratio >= 2 else f"{ratio:.2f}×"


def verdict(text, met):
    return text if met else f"{text} **missed**"


def table(header, rows):
    return "\n".join("| " + " | ".join(row) + " |" for row in [header, ["---"] * len(header), *rows])


class Results:
    def __init__(self):
        self.seconds = collections.defaultdict(dict)
        self.wrong = collections.defaultdict(set)
        self.missing = set()
        self.figures = []
        self.doors = collections.defaultdict(dict)

    def add(self, case, contender, seconds, wrong):
        self.seconds[case][contender] = seconds
        if wrong:
            self.wrong[case].add(contender)

    def note(self, name, value, unit, limit=None):
        """A figure that is not a race, such as peak memory."""
        goal = "" if limit is None else verdict(f"≤ {limit:g}{unit}", value <= limit)
        self.figures.append([name, f"{float(f'{value:.3g}'):,g}{unit}", goal])

    def races(self):
        """(case, the fastest rival, its time over ours) for each case that both ran."""
        for case, seconds in self.seconds.items():
            rivals = {name: time for name, time in seconds.items() if name != OURS and name not in case.aside}
            if rivals and OURS in seconds:
                fastest = min(rivals, key=rivals.get)
                yield case, fastest, rivals[fastest] / seconds[OURS]

    def row(self, case, rival, ratio):
        seconds, goal = self.seconds[case], ""
        if case.allowance is not None:
            goal = verdict(f"cost ≤ {case.allowance:g}×", 1 / ratio <= case.allowance) if case.allowance else ""
        elif case.target:
            goal = verdict(f"≥ {case.target:g}×", ratio >= case.target)
        notes = [f"{name}: {duration(seconds[name])}" for name in case.aside if name in seconds]
        notes += [f"{name} gives other values" for name in sorted(self.wrong[case])]
        shown = times(ratio) if case.allowance is None else f"cost {times(1 / ratio)}"
        return [
            case.name,
            duration(seconds[OURS]),
            f"{rival}, {duration(seconds[rival])}",
            shown,
            goal,
            "; ".join(notes),
        ]

    def tables(self):
        tables = collections.defaultdict(list)
        for race in self.races():
            tables[race[0].table].append(race)
        return tables

    def headline(self):
        """The machine, and the means over the large matrices."""
        rows = []
        for title, target in MEAN_TARGETS.items():
            if ratios := [ratio for _, _, ratio in self.tables()[title]]:
                mean = statistics.geometric_mean(ratios)
                goal = verdict(f"≥ {target}×", mean >= target) if target else ""
                rows.append([title.partition(", ")[2], f"**{mean:.1f}×**", times(min(ratios)), goal])
        versions = ", ".join(f"{name} {metadata.version(name)}" for name in ("numpy", "numba"))
        return (
            f"{table(['large matrices', 'geometric mean', 'worst case', 'target'], rows)}\n\n"
            f"Measured on {datetime.date.today()}: {cpuinfo.get_cpu_info().get('brand_raw')}, "
            f"{machine.usable_cores()} cores, the `{cython.INSTRUCTION_SET}` build, {platform.system()}, "
            f"Python {platform.python_version()}, {versions}.\n"
        )

    def markdown(self):
        parts = []
        for title, races in self.tables().items():
            header = ["case", "fastiou", "fastest rival", "ratio", "target", "notes"]
            parts += [f"## {title}", table(header, [self.row(*race) for race in races])]
        for subject, costs in self.doors.items():
            header = ["call", *next(iter(costs.values()))]
            rows = [
                [name, duration(seconds["plain"]), *[f"{seconds[door] / seconds['plain']:.1f}" for door in header[2:]]]
                for name, seconds in costs.items()
            ]
            parts += [f"## Ways into {subject}, as a cost against the plain call", table(header, rows)]
        if self.figures:
            parts += [
                "## Start-up, overheads, memory, growth and builds",
                table(["case", "measured", "target"], self.figures),
            ]
        if self.missing:
            parts.append(f"Missing, so not timed: {'; '.join(sorted(self.missing))}.")
        return "\n\n".join(parts) + "\n"

    def chart(self, path):
        """Every race against another library, one line a table, so that the losses show with the wins."""
        import matplotlib.pyplot as plt

        lines = collections.defaultdict(list)
        for case, rival, ratio in self.races():
            if case.allowance is None and not rival.startswith(OURS):
                lines[case.table.replace("`", "")].append(ratio)
        figure, axes = plt.subplots(figsize=(10, 0.8 + 0.2 * len(lines)), layout="constrained")
        for height, ratios in enumerate(lines.values()):
            colours = ["tab:blue" if ratio >= 1 else "tab:red" for ratio in ratios]
            axes.scatter(ratios, [height] * len(ratios), c=colours, alpha=0.65, linewidths=0)
        axes.axvline(1, color="black", linewidth=1)
        axes.set_xscale("log")
        axes.set_yticks(range(len(lines)), lines)
        axes.xaxis.set_major_formatter("{x:g}×")
        figure.supxlabel("Fastest peer's time / fastiou's. One dot a case; left of the line we lose.", size="medium")
        axes.invert_yaxis()
        axes.grid(alpha=0.25)
        figure.savefig(path, dpi=110)
