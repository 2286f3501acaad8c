"""Times upthrust beside PyTorch, FlashInfer and CUB on the rows of a matrix. Run it with `benches/compare/run rows`."""

import time

# The budget of time includes importing PyTorch, which takes seconds.
STARTED = time.monotonic()

import argparse
import collections
import contextlib
import csv
import itertools
import multiprocessing
import os
import pathlib
import sys

import grid

try:
    import torch
except ImportError:
    sys.exit("This benchmark needs PyTorch, which makes its inputs and checks its outputs.")

from contest import Contest, UniqueContest, methods

FILES = {"upthrust": "libupthrust_rows.so", "cub": "rows_cub.so", "flashinfer": "rows_flashinfer.so"}
# A method with this many strikes in one work skips the rest of it.
MAX_STRIKES = 6
STRIKES = {"crashes": 1, "hangs": 3}


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, every in [("work", grid.WORKS), ("type", grid.TYPES), ("pattern", grid.PATTERNS)]:
        parser.add_argument(f"--{name}", nargs="+", choices=every, help="only these")
    for name in ["rows", "len", "k", "axis"]:
        parser.add_argument(f"--{name}", nargs="+", type=int, help="only these values of the grid")
    parser.add_argument("--seconds", type=float, default=float("inf"), help="stop this long after the start, and summarise")
    parser.add_argument("--timeout", type=float, default=20, help="the seconds after which a method counts as hung")
    parser.add_argument("--rounds", type=int, default=7, help="the most timed rounds of a method in a cell")
    parser.add_argument("--seed", type=int, default=0, help="for the order of the cells, and the inputs")
    parser.add_argument("--libraries", type=pathlib.Path, default=pathlib.Path(__file__).parent, help="the folder of the compiled libraries")
    parser.add_argument("--csv", default=os.devnull, help="where to write the time of every method")
    return parser.parse_args()


def find_libraries(folder):
    """The path of each compiled library that is in `folder`."""
    paths = {name: folder.resolve() / file for name, file in FILES.items()}
    for name, path in paths.items():
        if not path.exists():
            print(f"{name} is left out, since there is no {path}")
    return {name: path for name, path in paths.items() if path.exists()}


def work(trials, libraries, options, pipe):
    """Runs in a child process, and sends a time and a complaint for each cell and method. Either may be `None`."""
    torch.set_default_device("cuda")
    torch.cuda.set_stream(torch.cuda.Stream())
    torch.manual_seed(options.seed)
    pipe.send(f"PyTorch {torch.__version__} on {torch.cuda.get_device_name()}")
    contest = None
    for cell, method in trials:
        try:
            if not contest or contest.cell != cell:
                contest = (UniqueContest if cell.work == "unique" else Contest)(cell, libraries)
            pipe.send(contest.measure(method, options.rounds))
        except Exception as error:
            complaint = "fails: " + (str(error) or repr(error)).splitlines()[0][:160]
            try:
                torch.cuda.synchronize()
            except RuntimeError:
                # A kernel's fault spoils the context for good, so the parent must start another worker.
                print(f"{method} at {cell} {complaint}", flush=True)
                os._exit(1)
            pipe.send((None, complaint))


@contextlib.contextmanager
def worker(trials, libraries, options):
    """Starts a process that does `work`, and gives the pipe from it."""
    # The parent never starts CUDA, so a fork can, and it need not import PyTorch again.
    context = multiprocessing.get_context("fork")
    pipe, far_end = context.Pipe(duplex=False)
    process = context.Process(target=work, args=(trials, libraries, options, far_end))
    process.start()
    far_end.close()
    try:
        yield pipe
    finally:
        process.kill()
        process.join(timeout=2)


def outcomes(trials, libraries, options):
    """Yields each cell and method with its time and complaint. A method that crashes or hangs takes only its worker with it."""
    deadline, strikes = STARTED + options.seconds, collections.Counter()
    while trials and time.monotonic() < deadline:
        with worker(trials, libraries, options) as pipe:
            try:
                print(pipe.recv())
            except EOFError:
                print("The worker could not start CUDA.")
                return
            for done, (cell, method) in enumerate(trials, 1):
                left = deadline - time.monotonic()
                if left <= 0 or not pipe.poll(min(left, options.timeout)):
                    if left <= options.timeout:
                        return
                    complaint = "hangs"
                    break
                try:
                    yield cell, method, *pipe.recv()
                except EOFError:
                    complaint = "crashes"
                    break
            else:
                return
        # A new worker costs seconds, so the method skips the cells that are likely to end it again.
        strikes[cell.work, method] += STRIKES[complaint]
        is_out = strikes[cell.work, method] >= MAX_STRIKES
        is_alike = lambda other: other.work == cell.work and (is_out or (other.len, other.k) == (cell.len, cell.k))
        trials = [trial for trial in trials[done:] if trial[1] != method or not is_alike(trial[0])]
        yield cell, method, None, f"{complaint}: it now skips {'this work' if is_out else 'this length and k'}"


def main():
    sys.stdout.reconfigure(line_buffering=True)
    options = parse_options()
    libraries = find_libraries(options.libraries)
    is_chosen = lambda cell: all(value in (getattr(options, name) or [value]) for name, value in cell._asdict().items())
    cells = grid.shuffled(list(filter(is_chosen, grid.all_cells())), options.seed)
    trials = [(cell, method) for cell in cells for method in methods(cell) if method.split("_")[0] in ["torch", *libraries]]

    results, complaints = {}, collections.defaultdict(list)
    with open(options.csv, "w", buffering=1, newline="") as file:
        table = csv.writer(file)
        table.writerow([*grid.Cell._fields, "method", "us", "complaint"])
        for cell, group in itertools.groupby(outcomes(trials, libraries, options), key=lambda outcome: outcome[0]):
            times, notes = results.setdefault(cell, {}), []
            for _, method, microseconds, complaint in group:
                table.writerow([*cell, method, microseconds and round(microseconds, 2), complaint])
                # A wrong answer earns upthrust no time. A peer's still counts, which can only be against upthrust.
                if microseconds and not (complaint and method == "upthrust"):
                    times[method] = microseconds
                if complaint:
                    notes.append(f"[{method} {complaint}]")
                    complaints[method, cell.work, complaint.split(":")[0]].append(f"{cell} {complaint}")
            figures = (f"{name} {least:.1f}" for name in ["upthrust", "torch", "flashinfer", "cub"] if (least := grid.quickest(times, name)))
            print(f"{cell!s:48}", *figures, *notes, sep="  ")

    print(f"\n{len(results)} of {len(cells)} cells in {time.monotonic() - STARTED:.0f} s. Times are in microseconds, and ratios are the peer's time over ours.")
    for (method, _, _), cases in sorted(complaints.items()):
        print(f"{method}, in {len(cases)} of the cells, such as {cases[0]}")
    grid.summarise(results)
    return not results or any(method == "upthrust" for method, _, _ in complaints)


if __name__ == "__main__":
    sys.exit(int(main()))
