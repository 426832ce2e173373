# Launches a Triton or CuTe DSL kernel on buffers of its own, and finds out which elements of one it touches.
#
# Triton's interpreter shows the address of each access. On a GPU an element is written if a run changes it, and read if
# changing it changes what a run leaves anywhere else.
import __future__
import argparse
import ast
import ctypes
import importlib
import inspect
import json
import os
import platform
import re
import subprocess
import sys
import tempfile
import types
import warnings

# What a real number that no address depends on is given.
ANY_REAL = 0.75
MAX_DEVICE_BYTES = 4 << 30


class Refusal(Exception):
    """A reason not to run, in words for the reader."""


def require(module, name, package):
    try:
        return importlib.import_module(module)
    except ImportError as error:
        if error.name != module.split(".")[0]:
            raise Refusal(f"{name} cannot be imported by {sys.executable}: {error}") from None
        advice = f"run `pip install {package}`, or name another Python with --python"
        raise Refusal(f"{name} is not installed for {sys.executable}: {advice}") from None


def open_backend(on_gpu):
    """Imports what is needed, and describes it."""
    global np, triton, tl, cutlass, cute
    if DIALECT == "cute":
        cute = require("cutlass.cute", "the CuTe DSL", "nvidia-cutlass-dsl")
        cutlass = sys.modules["cutlass"]
        library = f"CuTe DSL {getattr(cutlass, '__version__', '')}".strip()
    else:
        os.environ["TRITON_INTERPRET"] = "0" if on_gpu else "1"
        triton = require("triton", "Triton", "triton")
        tl, library = triton.language, f"Triton {triton.__version__}"
    np = require("numpy", "NumPy", "numpy")
    if not on_gpu:
        return f"the interpreter of {library}, Python {platform.python_version()}"
    name = Driver().name()
    # Triton asks PyTorch for the device and the stream.
    if DIALECT == "triton" and not require("torch", "PyTorch", "torch").cuda.is_available():
        raise Refusal("PyTorch finds no GPU: install a build of it for CUDA, or use --backend host")
    return f"{name}, {library}, Python {platform.python_version()}"


class Image:
    """The bytes of all spans, one after another."""

    def __init__(self, launch):
        self.spans, self.regions, self.watch = launch["spans"], launch["regions"], launch["watch"]
        self.starts, self.ends, self.owners = np.array(self.spans, dtype=np.int64).T
        self.places = np.cumsum(self.ends - self.starts) - (self.ends - self.starts)
        origin = self.regions[self.watch["region"]]["origin"]
        self.cells = origin + np.array(self.watch["elements"], dtype=np.int64) * self.watch["width"]

    def span(self, addresses):
        return np.maximum(np.searchsorted(self.starts, addresses, side="right") - 1, 0)

    def place(self, addresses):
        span = self.span(addresses)
        return self.places[span] + addresses - self.starts[span]

    def filled(self, watched_family=0):
        parts = []
        for start, end, index in self.spans:
            region = self.regions[index]
            if region["cycle"]:
                first = (start - region["origin"]) // region["element"] % len(region["cycle"])
                pattern = np.roll(region["cycle"], -first).astype(f"<i{region['element']}").view(np.uint8)
            else:
                family = watched_family if index == self.watch["region"] else 0
                pattern = code(np.arange(start, min(end, start + (60 << 10))), family)
            parts.append(np.tile(pattern, -((start - end) // len(pattern)))[: end - start])
        return np.concatenate(parts)


def code(addresses, family):
    """Finite numbers in every floating-point format, which differ from place to place and from family to family."""
    low = ((((addresses // 2) & 0x7FFFFFFF) * 2654435761 >> 13) + 37 * family) % 128
    return np.where(addresses % 2, (0x3F, 0x40, 0xC0)[family], low if family else low | 0x80).astype(np.uint8)


class Interpreter:
    """Stands between Triton's interpreter and memory. Buffers lie far apart, and only their spans have bytes."""

    APART = 48

    def __init__(self, image):
        from triton.runtime import interpreter

        self.image, self.bytes, self.real = image, image.filled(), interpreter._interpreter
        self.seen = np.zeros(len(image.cells), dtype=bool)
        self.spare = image.starts[np.searchsorted(image.owners, np.arange(len(image.regions)))]
        interpreter._interpreter = self

    def __getattr__(self, name):
        return getattr(self.real, name)

    def address(self, region, address):
        return (region + 1 << self.APART) + address

    def load(self, pointers, mask, other, dtype):
        return self.real.load(self.visit(pointers, mask, np.dtype(dtype).itemsize, "reads"), mask, other, dtype)

    def store(self, pointers, values, mask):
        return self.real.store(self.visit(pointers, mask, values.itemsize, "writes"), values, mask)

    def atomic_rmw(self, operation, pointers, values, mask, order):
        pointers = self.visit(pointers, mask, values.itemsize, "writes")
        return self.real.atomic_rmw(operation, pointers, values, mask, order)

    def atomic_cas(self, pointers, old, new, order):
        return self.real.atomic_cas(self.visit(pointers, True, new.itemsize, "writes"), old, new, order)

    def visit(self, pointers, mask, width, mode):
        """Notes an access, and gives the real addresses for it."""
        image, watch, given = self.image, self.image.watch, pointers.astype(np.int64)
        regions = np.clip(((given + (1 << self.APART - 1)) >> self.APART) - 1, 0, len(image.regions) - 1)
        addresses = given - self.address(regions, 0)
        if watch[mode]:
            own = addresses[np.broadcast_to(np.asarray(mask, dtype=bool), given.shape) & (regions == watch["region"])]
            first = np.searchsorted(image.cells, own - watch["width"], side="right")
            last = np.searchsorted(image.cells, own + width)
            for step in range(int((last - first).max(initial=0))):
                self.seen[(first + step)[first + step < last]] = True
        # What has no memory is served from the buffer's first red zone.
        span = image.span(addresses)
        inside = (image.owners[span] == regions) & (image.starts[span] <= addresses)
        inside &= addresses + width <= image.ends[span]
        addresses = np.where(inside, addresses, self.spare[regions] + addresses % 2048)
        return (self.bytes.ctypes.data + image.place(addresses)).astype(np.uint64)

    def survey(self, launch):
        launch()
        return self.seen


def mend_loops(modules):
    """The interpreter counts with Python's integers, which neither wrap nor have `to`. A compiled loop has a type."""
    from triton.runtime import interpreter

    def typed_range(*bounds, step=None, **hints):
        bounds = [it.value if isinstance(it, tl.constexpr) else it for it in bounds]
        if step is not None:
            bounds = [0, *bounds, step][-3:]
        is_wide = any(it.dtype.int_bitwidth > 32 if isinstance(it, tl.tensor) else abs(it) >= 1 << 31 for it in bounds)
        dtype, own = (np.int64, tl.int64) if is_wide else (np.int32, tl.int32)
        numbers = range(*(it.handle.data.item() if isinstance(it, tl.tensor) else it for it in bounds))
        return (tl.tensor(interpreter.TensorHandle(np.array([it], dtype=dtype), own), own) for it in numbers)

    def patch_language(language, *more, patch=interpreter._patch_lang_core):
        patch(language, *more)
        language.range = typed_range

    def patch_tensor(tensor, *more, patch=interpreter._patch_lang_tensor):
        patch(tensor, *more)
        # The interpreter's own takes `int` of an array, which NumPy refuses from 2.4 on.
        tensor.__index__ = lambda it: int(it.handle.data.item())

    interpreter._patch_lang_core, interpreter._patch_lang_tensor = patch_language, patch_tensor
    for module in modules:
        vars(module).setdefault("range", typed_range)


class Driver:
    def __init__(self):
        try:
            self.library = ctypes.CDLL("libcuda.so.1")
        except OSError:
            raise Refusal("no NVIDIA driver (libcuda) is installed") from None
        context = ctypes.c_void_p()
        self.call("cuInit", 0)
        self.call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
        self.call("cuCtxSetCurrent", context)

    def call(self, name, *arguments):
        status = getattr(self.library, name)(*(ctypes.c_uint64(it) if isinstance(it, int) else it for it in arguments))
        if status:
            text = ctypes.c_char_p()
            self.library.cuGetErrorString(status, ctypes.byref(text))
            raise Refusal(f"the NVIDIA driver says: {(text.value or b'error %d' % status).decode()}")

    def name(self):
        text = ctypes.create_string_buffer(256)
        self.call("cuDeviceGetName", text, len(text), 0)
        return text.value.decode()


class Device(Driver):
    """Reserved address space on the GPU, of which only the spans have memory."""

    def __init__(self, image):
        super().__init__()
        # A `CUmemAllocationProp` for pinned memory on device 0, and a `CUmemAccessDesc` to read and write it there.
        properties, access = (ctypes.c_int * 8)(1, 0, 1, 0), (ctypes.c_int * 3)(1, 0, 3)
        page, start, handle = ctypes.c_uint64(), ctypes.c_uint64(), ctypes.c_uint64()
        self.call("cuMemGetAllocationGranularity", ctypes.byref(page), properties, 0)
        page = page.value
        pages = {index for first, end, _ in image.spans for index in range(first // page, -(-end // page))}
        if len(pages) * page > MAX_DEVICE_BYTES:
            raise Refusal(f"the accesses are spread over {len(pages) * page >> 30} GiB of pages")
        self.call("cuMemAddressReserve", ctypes.byref(start), (max(pages) + 1) * page, 0, 0, 0)
        self.image, self.start = image, start.value
        for index in pages:
            self.call("cuMemCreate", ctypes.byref(handle), page, properties, 0)
            self.call("cuMemMap", self.start + index * page, page, 0, handle, 0)
            self.call("cuMemSetAccess", self.start + index * page, page, access, 1)

    def address(self, region, address):
        return self.start + address

    def run(self, launch, before):
        after = np.empty_like(before)
        spans = zip(self.image.spans, self.image.places)
        parts = [(self.start + first, int(place), end - first) for (first, end, _), place in spans]
        for address, place, size in parts:
            self.call("cuMemcpyHtoD_v2", address, before.ctypes.data + place, size)
        self.call("cuCtxSynchronize")
        launch()
        self.call("cuCtxSynchronize")
        for address, place, size in parts:
            self.call("cuMemcpyDtoH_v2", after.ctypes.data + place, address, size)
        return after

    def survey(self, launch):
        image, watch = self.image, self.image.watch
        seen, holds_indices = [False] * len(image.cells), bool(image.regions[watch["region"]]["cycle"])
        # Large positive and then negative values get through a maximum or a minimum, and no store equals both.
        for family in (1, 2):
            before = image.filled(family if watch["writes"] else 0)
            after = self.run(launch, before)
            for index, (address, place) in enumerate(zip(image.cells, image.place(image.cells))):
                cell = slice(place, place + watch["width"])
                seen[index] |= watch["writes"] and not np.array_equal(before[cell], after[cell])
                if watch["reads"] and not seen[index]:
                    changed = before.copy()
                    if holds_indices:
                        # Any other index would lead out of the buffers.
                        changed[place] ^= family
                    else:
                        changed[cell] = code(address + np.arange(watch["width"]), 0 if watch["writes"] else family)
                    outcome = self.run(launch, changed)
                    outcome[cell] = after[cell]
                    seen[index] = not np.array_equal(outcome, after)
            if watch["reads"] and not all(np.array_equal(self.run(launch, before), after) for _ in range(4)):
                raise Refusal("the kernel's results vary from run to run, which hides what it reads")
        return seen


def write_module(folder, name, text):
    """Both compilers read a function's source from its file."""
    module = sys.modules[name] = types.ModuleType(name)
    module.__file__ = os.path.join(folder, f"{name}.py")
    with open(module.__file__, "w", encoding="utf-8") as file:
        file.write(text)
    return module


def define(folder, failures):
    """Runs the statements, and gives the modules. One that fails matters only if the kernel needs it."""
    texts = ["".join(f"{text}\n" for own, text in PIECES if own == index) for index in range(len(MODULES))]
    modules = [write_module(folder, f"addrlint_cut_{index}", text) for index, text in enumerate(texts)]
    lines = [0] * len(modules)
    for module in modules:
        module.addrlint_module = modules.__getitem__
        if DIALECT == "triton":
            # The interpreter looks for the language among a function's globals.
            module.addrlint_language = tl
    for index, text in PIECES:
        # An annotation that names what is absent need not be evaluated.
        for flags in (0, __future__.annotations.compiler_flag):
            try:
                exec(compile("\n" * lines[index] + text, modules[index].__file__, "exec", flags), vars(modules[index]))
                break
            except Exception as error:
                if flags:
                    failures.append(f"in {MODULES[index]}, {summary(error)}")
        lines[index] += len(re.findall("\r\n|\r|\n", text + "\n"))
    return modules


def scalar(parameter, given, library, real):
    """The witness's value, else the literal that is passed, else the default, else a value that fits the name."""
    if "value" in given:
        return given["value"]
    written = re.sub(r"^\w+\s*=\s*", "", given["written"])
    try:
        return ast.literal_eval(written)
    except (ValueError, SyntaxError, TypeError):
        pass
    named = re.fullmatch(r"(?:tl|triton\.language|cutlass)\.(\w+)", written)
    if named and hasattr(library, named[1]):
        return getattr(library, named[1])
    if parameter.default is not parameter.empty:
        return parameter.default
    return real if re.search("type|Numeric", f"{parameter.name.lower()} {parameter.annotation}") else ANY_REAL


class Pointer:
    """As much of a tensor as Triton asks for. The interpreter moves one to the host, where this one already is."""

    def __init__(self, address, dtype):
        self.address, self.dtype = address, dtype

    def data_ptr(self):
        return self.address

    def itself(self, *arguments, **keywords):
        return self

    cpu = to = copy_ = untyped_storage = new_empty = set_ = storage_offset = size = stride = itself


ONE_PROGRAM = """
import triton
import triton.language as tl
from triton.language import core

@triton.jit
def program_id(axis: tl.constexpr):
    return core.program_id(axis) + ({0} if axis == 0 else ({1} if axis == 1 else {2}))

@triton.jit
def num_programs(axis: tl.constexpr):
    return core.program_id(axis) + ({3} if axis == 0 else ({4} if axis == 1 else {5}))
"""


def triton_launch(launch, machine, folder, failures):
    grid = tuple(launch["grid"])
    if launch["only"]:
        # One program is launched, and is told that it has its place in the whole grid.
        text = ONE_PROGRAM.format(*launch["only"], *grid)
        shim, grid = write_module(folder, "addrlint_one_program", text), (1, 1, 1)
        exec(compile(text, shim.__file__, "exec"), vars(shim))
        tl.program_id, tl.num_programs = shim.program_id, shim.num_programs
    modules = define(folder, failures)
    if isinstance(machine, Interpreter):
        mend_loops(modules)
    kernel = getattr(modules[0], CALLEE[0])
    parameters, arguments = inspect.signature(kernel.fn).parameters, {}
    for name, given in launch["arguments"]:
        if "region" in given:
            region = launch["regions"][given["region"]]
            kind = "int" if region["cycle"] or region["element"] == 1 else "float"
            dtype = getattr(tl, f"{kind}{8 * region['element']}")
            arguments[name] = Pointer(machine.address(given["region"], given["address"]), dtype)
        else:
            arguments[name] = scalar(parameters[name], given, tl, tl.float32)
    return lambda: 0 in grid or kernel[grid](**arguments)


CUTE_ENTRY = """
import cutlass.cute as cute

@cute.jit
def entry(stream: CUstream):
    callee(**arguments(stream))
"""


def cute_launch(launch, machine, folder, failures):
    from cuda.bindings.driver import CUstream

    known = dict(launch["arguments"])

    def argument(parameter, stream):
        given = known.get(parameter.name, {"written": ""})
        if "stream" in f"{parameter.name} {parameter.annotation}".lower():
            return stream
        if "region" not in given:
            value = scalar(parameter, given, cutlass, cutlass.Float32)
            is_typed = inspect.isclass(parameter.annotation) and issubclass(parameter.annotation, cutlass.Numeric)
            return parameter.annotation(value) if is_typed and value is not None else value
        region = launch["regions"][given["region"]]
        kind = "Int" if region["cycle"] or region["element"] == 1 else "Float"
        dtype = getattr(cutlass, f"{kind}{8 * region['element']}")
        address = machine.address(given["region"], given["address"])
        pointer = cute.make_ptr(dtype, cutlass.Int64(address), cute.AddressSpace.gmem, assumed_align=16)
        if "axes" not in given:
            return pointer
        shape, stride = zip(*given["axes"])
        return cute.make_tensor(pointer, cute.make_layout(shape, stride=stride))

    def arguments(function, stream=None):
        parameters = inspect.signature(function).parameters.values()
        named = [it for it in parameters if it.kind not in (it.VAR_POSITIONAL, it.VAR_KEYWORD)]
        return {it.name: argument(it, stream) for it in named}

    callee = getattr(define(folder, failures)[0], CALLEE[0])
    if len(CALLEE) > 1:
        callee = getattr(callee(**arguments(callee)), CALLEE[1])
    shim = write_module(folder, "addrlint_entry", CUTE_ENTRY)
    vars(shim).update(CUstream=CUstream, callee=callee, arguments=lambda stream: arguments(callee, stream))
    exec(compile(CUTE_ENTRY, shim.__file__, "exec"), vars(shim))
    compiled = cute.compile(shim.entry, CUstream(0))
    # A grid with no blocks is refused, and so does nothing.
    return lambda: 0 in launch["grid"] or compiled(CUstream(0))


def summary(error):
    """The innermost cause, on one line."""
    while error.__cause__ is not None:
        error = error.__cause__
    if isinstance(error, Refusal):
        return str(error)
    text = re.sub(r"\x1b\[[\d;]*m", "", getattr(error, "error_message", None) or str(error))
    return " ".join(f"{type(error).__name__}: {text}".split())


def observe(launch, on_gpu, folder):
    """Whether each watched element is touched."""
    failures = []
    try:
        machine = (Device if on_gpu else Interpreter)(Image(launch))
        prepare = triton_launch if DIALECT == "triton" else cute_launch
        return [bool(it) for it in machine.survey(prepare(launch, machine, folder, failures))]
    except Exception as error:
        reason = summary(error)
        is_undefined = failures and re.search("not defined|has no attribute", reason)
        raise Refusal(f"the launch failed: {reason}" + (f" ({failures[0]})" if is_undefined else "")) from None


def show(name, watch, touched):
    wrong = [(element, due) for element, due, seen in zip(watch["elements"], watch["due"], touched) if seen != due]
    missed, stray = ([element for element, due in wrong if due == wanted] for wanted in (1, 0))
    for elements, what in ((missed, "missed"), (stray, "touched, and should not be")):
        for element in elements[:4]:
            print(f"element {element} is {what}")
    print(f"{name}: {len(missed)} missed, {len(stray)} out of place")
    return int(bool(wrong))


def main():
    parser = argparse.ArgumentParser(description="Runs a kernel at a witness, and at values that hide the bug.")
    parser.add_argument("--backend", choices=["gpu", "host"], help="the GPU if there is one, or Triton's interpreter")
    parser.add_argument("--task", help=argparse.SUPPRESS)
    parser.add_argument("--show", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not options.task and not options.show:
        # A fault ruins a CUDA context, and Triton chooses its backend once, so each launch has a process.
        itself = [sys.executable, __file__, "--backend"]
        has_gpu = lambda: subprocess.run(itself + ["gpu", "--task", "identify"], capture_output=True).returncode == 0
        backend = options.backend or ("gpu" if DIALECT == "cute" or has_gpu() else "host")
        return max(subprocess.run(itself + [backend, "--show", name]).returncode for name in LAUNCHES)
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(TRITON_CACHE_DIR=folder, CUTE_DSL_CACHE_DIR=folder)
        try:
            description = open_backend(options.backend == "gpu")
            if options.task == "identify":
                return print(description)
            launch = json.loads(LAUNCHES[options.task or options.show])
            touched = observe(launch, options.backend == "gpu", folder)
        except Refusal as refusal:
            print(f"error: {refusal}", file=sys.stderr)
            return 2
    if options.show:
        return show(options.show, launch["watch"], touched)
    with open("touched.json", "w") as file:
        json.dump(touched, file)


if __name__ == "__main__":
    sys.exit(main())
