#!/usr/bin/env python3
"""Measures lowr beside llc-22 on x86-64, prints Markdown tables and draws a chart. See docs/performance.md."""

import argparse
import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import geometric_mean, median

from programs import PROGRAMS, Program

ROOT = Path(__file__).resolve().parent.parent
CACHE = ROOT / "target" / "benchmark"

Command = Sequence[str | Path]
# For each program, lowr's figure and LLVM's.
Figures = dict[str, tuple[float, float]]


def output(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True)


def cpu_seconds(command: Command) -> float:
    """Of a command and its children, on all threads, in the kernel too."""
    _, status, used = os.wait4(os.posix_spawnp(command[0], tuple(command), os.environ), 0)
    if status != 0:
        sys.exit(f"failed: {' '.join(map(str, command))}")
    return used.ru_utime + used.ru_stime


def peak_megabytes(command: Command) -> float:
    # A child of this process would start with Python's own peak.
    output("time", "--format=%M", f"--output={CACHE / 'peak'}", *command)
    return int((CACHE / "peak").read_text()) / 1024


def medians(runs: int, first: Callable[[], float], second: Callable[[], float]) -> tuple[float, float]:
    """The two take turns, so that a slow spell of the machine falls on both."""
    pairs = [(first(), second()) for _ in range(runs)]
    return median(pair[0] for pair in pairs), median(pair[1] for pair in pairs)


def whole_module(program: Program, level: str) -> Path:
    module = CACHE / f"{program.name}{level}.ll"
    if not module.exists():
        sources, flags = program.fetch(CACHE)
        parts = [CACHE / f"part{number}.ll" for number in range(len(sources))]
        for source, part in zip(sources, parts, strict=True):
            output("clang-22", level, *flags, "-S", "-emit-llvm", source, "-o", part)
        output("llvm-link-22", "-S", *parts, "-o", module)
    return module


def link(objects: Sequence[Path], executable: Path) -> Path:
    output("clang-22", "-fuse-ld=lld", *objects, "-lm", "-o", executable)
    return executable


def require_same_output(ours: Path, theirs: Path) -> None:
    """A figure counts only for code that is right."""
    if output(ours, "5") != output(theirs, "5"):
        sys.exit(f"{ours} and {theirs} print different results")


def text_kilobytes(obj: Path) -> float:
    rows = [line.split() for line in output("llvm-size-22", "-A", obj).splitlines()]
    return sum(int(row[1]) for row in rows if row and row[0].startswith(".text")) / 1024


def millions_executed(executable: Path) -> float:
    counts = CACHE / "counts"
    valgrind = ["valgrind", "-q", "--tool=cachegrind", "--cache-sim=no", f"--cachegrind-out-file={counts}"]
    subprocess.run([*valgrind, executable, "5"], check=True, capture_output=True)
    return int(counts.read_text().rsplit("summary:")[-1]) / 1e6


def generate_code(lowr: Path, program: Program, level: str, runs: int) -> dict[str, tuple[float, float]]:
    """lowr beside llc, on the whole program as one module."""
    flags: Command = [level, "-relocation-model=pic", "-filetype=obj", whole_module(program, level), "-o"]
    objects = CACHE / "lowr.o", CACHE / "llc.o"
    ours: Command = [lowr, *flags, objects[0]]
    theirs: Command = ["llc-22", *flags, objects[1]]
    seconds = medians(runs, lambda: cpu_seconds(ours), lambda: cpu_seconds(theirs))
    executables = [link([obj], obj.with_suffix("")) for obj in objects]
    require_same_output(*executables)
    figures = {f"Compile time at {level} (s)": seconds}
    if level == "-O2":
        figures["Peak memory (MB)"] = peak_megabytes(ours), peak_megabytes(theirs)
        figures["Text size (KB)"] = text_kilobytes(objects[0]), text_kilobytes(objects[1])
        figures["Instructions executed (millions)"] = (
            millions_executed(executables[0]),
            millions_executed(executables[1]),
        )
    return figures


def build_by_file(lowr: Path, program: Program, level: str, runs: int) -> dict[str, tuple[float, float]]:
    """`lowr cc` beside clang, with one command for each C file."""
    sources, flags = program.fetch(CACHE)

    def objects(name: str) -> list[Path]:
        return [CACHE / f"{name}{number}.o" for number in range(len(sources))]

    def build(name: str, compiler: Command) -> float:
        jobs = zip(sources, objects(name), strict=True)
        return sum(cpu_seconds([*compiler, level, *flags, "-c", source, "-o", obj]) for source, obj in jobs)

    seconds = medians(runs, lambda: build("lowr", [lowr, "cc"]), lambda: build("clang", ["clang-22"]))
    require_same_output(link(objects("lowr"), CACHE / "lowr"), link(objects("clang"), CACHE / "clang"))
    return {f"Build from C at {level} (s)": seconds}


def mean_ratio(figures: Figures) -> float:
    return geometric_mean(ours / theirs for ours, theirs in figures.values())


def rounded(figure: float) -> str:
    return f"{figure:,.0f}" if figure >= 100 else f"{figure:.3g}"


def print_table(results: dict[str, Figures]) -> None:
    names = [program.name for program in PROGRAMS]
    print("| lowr / LLVM |", " | ".join(names), "| Mean ratio |")
    print("|---" * (len(names) + 2) + "|")
    for measure, figures in results.items():
        cells = (" / ".join(map(rounded, figures[name])) for name in names)
        print(f"| {measure} |", " | ".join(cells), f"| {mean_ratio(figures):.3f} |")


def draw_chart(results: dict[str, Figures], path: Path) -> None:
    rows = (f'"{measure.split(" (")[0]}" {mean_ratio(figures):.3f}' for measure, figures in results.items())
    script = "\n".join(
        [
            "set terminal svg size 720,300 font 'sans-serif,13' background 'white'",
            "set title 'lowr over LLVM 22: less is better' ; unset key ; set xrange [0:1.25]",
            f"set yrange [{len(results) - 0.5}:-0.5] ; set ytics scale 0",
            "set arrow from 1, graph 0 to 1, graph 1 nohead dashtype 2",
            "$rows << END",
            *rows,
            "END",
            "plot $rows using ($2/2):0:($2/2):(0.3):ytic(1) with boxxyerror fill solid linecolor '#3b6ea5',"
            " $rows using 2:0:(sprintf('%.2f', $2)) with labels left offset 0.5,0",
        ]
    )
    path.write_bytes(subprocess.check_output(["gnuplot"], input=script.encode()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lowr", type=Path, default=ROOT / "target" / "release" / "lowr")
    parser.add_argument("--runs", type=int, default=3, help="timed runs of each command")
    parser.add_argument("--chart", type=Path, default=CACHE / "chart.svg")
    args = parser.parse_args()
    CACHE.mkdir(parents=True, exist_ok=True)
    results: dict[str, Figures] = {}
    for experiment in (generate_code, build_by_file):
        for level in ("-O2", "-O0"):
            for program in PROGRAMS:
                for measure, pair in experiment(args.lowr, program, level, args.runs).items():
                    results.setdefault(measure, {})[program.name] = pair
    print_table(results)
    draw_chart(results, args.chart)


if __name__ == "__main__":
    main()
