"""One cell's input, and how each contender is run on it, checked and timed."""

import ctypes
import functools
import statistics
import time

import torch

from grid import TYPES

DTYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}
# A contender that has been timed for this many microseconds, and at least three times, takes no more rounds.
ENOUGH_TIME = 5000
# No GPU's clock is faster, so a delay lasts at least as long as it is meant to.
CYCLES_PER_SECOND = 3e9
# A method that waits for the device seems slow to queue, and no delay would hide that.
MAX_DELAY_SECONDS = 1e-3


class Call(ctypes.Structure):
    """`Call` in lib.rs."""

    _fields_ = [
        ("stream", ctypes.c_void_p),
        *((name, ctypes.c_size_t) for name in ["kind", "rows", "len", "k", "axis"]),
        *((name, ctypes.c_void_p) for name in ["items", "values", "indices", "offsets", "columns", "scratch"]),
        ("scratch_bytes", ctypes.c_size_t),
    ]


def methods(cell):
    """The ways to do a cell's work. Each name starts with that of its library."""
    names = ["upthrust"] if cell.work == "k_largest" else ["upthrust", "torch"]
    if cell.work == "top":
        names += ["flashinfer_top", "flashinfer_deterministic_top", "cub_cluster_top"]
        names += ["cub_block_top"] if cell.len <= 4096 else []
    if cell.work in ["top", "k_largest"] and cell.rows == 1:
        names += ["cub_then_merge_top", "cub_then_radix_top"]
    if cell.work == "sort":
        names += ["cub_segmented_sort", "cub_segmented_radix_sort"] if cell.rows > 1 else []
        names += ["cub_row_by_row_sort"] if cell.rows == 1 or cell.len >= 4096 * cell.rows else []
    return names


def draw(cell):
    shape = (cell.rows, cell.len)
    items = torch.randn(shape)
    if cell.pattern == "rising":
        items = torch.linspace(-4, 4, cell.len) + items[:, :1]
    elif cell.pattern == "masked":
        items.masked_fill_(torch.rand(shape) < 0.99, -torch.inf)
    elif cell.pattern == "equal":
        items.fill_(1.5)
    # The libraries disagree on whether the two zeros tie. Adding zero leaves only the positive one.
    return items.to(DTYPES[cell.type]) + 0.0


@functools.cache
def load(library, name):
    function = getattr(ctypes.CDLL(str(library)), name)
    function.restype = ctypes.c_char_p
    return function


def checked(function, call):
    if message := function(ctypes.byref(call)):
        raise RuntimeError(message.decode())


def difference(what, found, expected, is_right):
    if is_right.all():
        return None
    is_wrong = ~is_right.flatten()
    first = int(is_wrong.byte().argmax())
    found, expected = (tensor.flatten()[first].item() for tensor in (found, expected))
    return f"differs: in {int(is_wrong.sum())} of {len(is_wrong)} {what}, first at {first}, with {found:.8g} for {expected:.8g}"


class Contest:
    """A cell's input and its right answer. `libraries` has the path of each compiled library."""

    def __init__(self, cell, libraries):
        self.cell, self.libraries, self.items = cell, libraries, draw(cell)
        self.stream = torch.cuda.current_stream()
        # The right answer. A work that gives only values or only indices has `None` for the other.
        self.values = self.indices = None
        if cell.work == "argmax":
            self.indices = self.items.argmax(cell.axis)
        elif cell.work in ["sum", "cumsum"]:
            exact = self.items.double()
            self.values = getattr(exact, cell.work)(cell.axis)
            # The tolerance allows for additions in f32, in any order, and for one rounding to the items' type.
            magnitude = exact.abs().sum(cell.axis, keepdim=cell.work == "cumsum")
            self.tolerance = 1e-6 * magnitude + torch.finfo(self.items.dtype).eps * self.values.abs() + 1e-7
        else:
            ordered = self.items.sort(dim=1, stable=True, descending=cell.work != "sort")
            self.values, self.indices = (column[:, : cell.k or None] for column in ordered)

    def prepare(self, method):
        """Allocates all that a method needs, and gives a function that queues it, and its two outputs."""
        cell, items = self.cell, self.items
        library = method.split("_")[0]
        values = indices = None
        # upthrust's `argsort` gives no values.
        if self.values is not None and (library, cell.work) != ("upthrust", "sort"):
            values = torch.full(self.values.shape, torch.nan, dtype=items.dtype)
        if self.indices is not None:
            indices = torch.full(self.indices.shape, -1, dtype=torch.int64 if library in ["upthrust", "torch"] else torch.int32)
        if library == "torch":
            run = {
                "top": lambda: torch.topk(items, cell.k, dim=1, out=(values, indices)),
                "sort": lambda: torch.sort(items, dim=1, stable=True, out=(values, indices)),
                "sum": lambda: torch.sum(items, cell.axis, out=values),
                "argmax": lambda: torch.argmax(items, cell.axis, out=indices),
                "cumsum": lambda: torch.cumsum(items, cell.axis, out=values),
            }[cell.work]
            return run, values, indices

        # The call holds only addresses, so the contest keeps the tensors alive.
        self.buffers = {"items": items, "values": values, "indices": indices}
        if (library, cell.work) == ("cub", "sort"):
            self.buffers["offsets"] = torch.arange(cell.rows + 1, dtype=torch.int32) * cell.len
            self.buffers["columns"] = torch.arange(cell.len, dtype=torch.int32).repeat(cell.rows)
        addresses = {name: buffer.data_ptr() for name, buffer in self.buffers.items() if buffer is not None}
        call = Call(self.stream.cuda_stream, TYPES.index(cell.type), cell.rows, cell.len, cell.k, cell.axis, **addresses)
        function = load(self.libraries[library], f"upthrust_{cell.work}" if library == "upthrust" else method)
        if library != "upthrust":
            checked(function, call)
            self.buffers["scratch"] = torch.zeros(call.scratch_bytes + 1, dtype=torch.uint8)
            call.scratch = self.buffers["scratch"].data_ptr()
        return functools.partial(checked, function, call), values, indices

    def check(self, method, values, indices):
        """Says how a method's output is wrong, or gives `None`."""
        if indices is None:
            return difference("sums", values, self.values, (values.double() - self.values).abs() <= self.tolerance)
        if values is not None and (complaint := difference("values", values, self.values, values == self.values)):
            return complaint
        if method == "upthrust" or not self.cell.k:
            return difference("indices", indices, self.indices, indices == self.indices)
        # A peer's top-k may break ties in any way, so its indices need only point at its values.
        found = self.items.gather(1, indices.long().clamp(0, self.cell.len - 1))
        return difference("items at the indices", found, values, found == values)

    def measure(self, method, rounds):
        """Gives a method's median time in microseconds, and what is wrong with its output."""
        run, values, indices = self.prepare(method)
        run()
        self.stream.synchronize()
        # The second call finds its kernels loaded, so it shows how long the host takes to queue them.
        before = time.perf_counter()
        run()
        delay = min(2 * (time.perf_counter() - before) + 1e-4, MAX_DELAY_SECONDS)
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        times = []
        while len(times) < rounds and (len(times) < 3 or sum(times) < ENOUGH_TIME):
            # The device spins while the host queues the work, so the time between the events is the device's alone.
            torch.cuda._sleep(int(delay * CYCLES_PER_SECOND))
            start.record(self.stream)
            run()
            end.record(self.stream)
            end.synchronize()
            times.append(1e3 * start.elapsed_time(end))
        if method == "upthrust":
            checked(load(self.libraries[method], "upthrust_synchronize"), Call(self.stream.cuda_stream))
        return statistics.median(times), self.check(method, values, indices)


class UniqueContest(Contest):
    """`unique` of 64-bit keys, which are drawn from `k` that are scattered over all the bits."""

    def __init__(self, cell, libraries):
        self.cell, self.libraries, self.stream = cell, libraries, torch.cuda.current_stream()
        uniform = torch.rand(cell.len, dtype=torch.float64)
        self.items = (cell.k**uniform if cell.pattern == "zipf" else cell.k * uniform).long() * 0x1E3779B97F4A7C15
        self.expected = self.with_torch()

    def with_torch(self):
        return torch.unique(self.items, return_inverse=True, return_counts=True)

    def prepare(self, method):
        if method == "torch":
            return self.with_torch, None, None
        self.found = [torch.full((size,), -1) for size in [self.cell.k, self.cell.len, self.cell.k]]
        call = Call(self.stream.cuda_stream, 0, 1, self.cell.len, self.cell.k, 1, *(each.data_ptr() for each in [self.items, *self.found]))
        return functools.partial(checked, load(self.libraries[method], "upthrust_unique"), call), None, None

    def check(self, method, *_):
        columns = [] if method == "torch" else zip(["values", "inverse", "counts"], self.found, self.expected)
        complaints = (difference(what, found, expected, found[: len(expected)] == expected) for what, found, expected in columns)
        return next(filter(None, complaints), None)
