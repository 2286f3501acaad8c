"""The cells of the benchmark of rows, and the summary of their times."""

import collections
import itertools
import random
import statistics

# `Call::kind` in lib.rs is an index into this list.
TYPES = ["f32", "f16", "bf16"]
PATTERNS = ["normal", "rising", "masked", "equal"]
ROWS = [1, 8, 64, 512, 4096, 65_536]
LENS = [8, 64, 256, 1024, 4096, 32_000, 128_256, 151_936, 1 << 20]
KS = [1, 8, 50, 256, 2048]
MAX_ITEMS = 1 << 26
ALONG_AXES = ["sum", "argmax", "cumsum"]
# `k_largest` is the top-k of a whole slice.
WORKS = ["top", "sort", *ALONG_AXES, "k_largest", "unique"]


class Cell(collections.namedtuple("Cell", "work type rows len k axis pattern")):
    def __str__(self):
        detail = f"k={self.k}" if self.k else f"axis={self.axis}"
        return f"{self.work} {self.type} {self.rows}x{self.len} {detail} {self.pattern}"


def all_cells():
    for kind, rows, length in itertools.product(TYPES, ROWS, LENS):
        if rows * length > MAX_ITEMS:
            continue
        for pattern in PATTERNS:
            yield from (Cell("top", kind, rows, length, k, 1, pattern) for k in KS if k <= length)
            yield Cell("sort", kind, rows, length, 0, 1, pattern)
        for work, axis in itertools.product(ALONG_AXES, [0, 1]):
            yield Cell(work, kind, rows, length, 0, axis, "normal")
    for kind, length in itertools.product(TYPES, [1 << 20, 1 << 24, MAX_ITEMS]):
        yield from (Cell("k_largest", kind, 1, length, k, 1, "normal") for k in [65_536, length // 2])
    for length, power, pattern in itertools.product([1 << 20, MAX_ITEMS], [2, 4, 6, 7], ["uniform", "zipf"]):
        yield Cell("unique", "i64", 1, length, 10**power, 1, pattern)


def shuffled(cells, seed):
    """Orders the cells so that any prefix is a fair sample of each kind of work."""
    kinds = collections.defaultdict(list)
    for cell in random.Random(seed).sample(cells, len(cells)):
        kinds["axes" if cell.work in ALONG_AXES else cell.work, cell.work == "top" and cell.len >= 4096].append(cell)
    return [cell for turn in itertools.zip_longest(*kinds.values()) for cell in turn if cell]


# Each line of the summary has a title, the peers of which the quickest counts, and a test for its cells.
SUMMARIES = [
    ("Sorted top-k, rows of 4,096 or more", ["flashinfer", "cub"], lambda cell: cell.work == "top" and cell.len >= 4096),
    ("Sorted top-k, all rows", ["torch"], lambda cell: cell.work == "top"),
    ("Stable sort of rows, with indices", ["torch", "cub"], lambda cell: cell.work == "sort"),
    ("Sum, argmax and running sum, along both axes", ["torch"], lambda cell: cell.work in ALONG_AXES),
    *(
        (f"  {work}, axis {axis}", ["torch"], lambda cell, key=(work, axis): (cell.work, cell.axis) == key)
        for work, axis in itertools.product(ALONG_AXES, [0, 1])
    ),
    ("Sorted top-k of a whole slice", ["cub"], lambda cell: cell.work == "k_largest"),
    ("Unique, with inverse and counts", ["torch"], lambda cell: cell.work == "unique"),
]


def quickest(times, library):
    """The least time of a library's methods, or `None` if it has no time."""
    return min((time for name, time in times.items() if name.split("_")[0] == library), default=None)


def summarise(results):
    """Prints the quickest peer's time over upthrust's. `results` holds the times of each cell, by method."""
    for title, peers, test in SUMMARIES:
        ratios, seen = [], set()
        for cell, times in results.items():
            theirs = {peer: time for peer in peers if (time := quickest(times, peer))}
            if test(cell) and theirs and "upthrust" in times:
                ratios.append((min(theirs.values()) / times["upthrust"], cell))
                seen.update(theirs)
        if ratios:
            mean, (worst, cell) = statistics.geometric_mean(ratio for ratio, _ in ratios), min(ratios)
            losses = sum(ratio < 1 for ratio, _ in ratios)
            print(f"{title}, beside {' and '.join(sorted(seen))}: geometric mean {mean:.2f}x", end="")
            print(f" over {len(ratios)} cells, {losses} lost; worst {worst:.2f}x at {cell}")
