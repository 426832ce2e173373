# Calls one function of a project at inputs that expose a fault, and watches it from outside. It needs only PyTorch.
#
# Every tensor lies between red zones, and fresh memory is poisoned. The call is faulty if it writes a red zone, if its
# results change with the poison or with the layout of a tensor, or if CUDA or compute-sanitizer objects to it.
# The exit code is 1 for a fault, 0 for none, and 2 if the call settles nothing.
from __future__ import annotations

import argparse
import importlib.util
import inspect
import json
import math
import os
import pathlib
import resource
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from typing import Any

CASE: dict[str, Any] = {}

RED_ZONE = 1 << 16
MAX_ARGUMENT_BYTES = 4 << 30
MAX_HOST_BYTES = 32 << 30
ANSWER = "answer: "
DEVICE_FAULTS = ("illegal memory access", "misaligned address", "illegal instruction", "shared address space")
REFUSALS = ("invalid configuration", "invalid argument", "out of resource", "too many resources", "power of 2")
FACTORIES = {"empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided"}
FILLED = {"zeros", "zeros_like", "new_zeros", "ones", "ones_like", "full", "full_like", "new_full", "clone", "_to_copy"}

Verdict = tuple[str, str]
Layout = tuple[str, int]


def load_entry() -> Callable[..., Any]:
    """Imports the module under the name that its package knows it by."""
    file = pathlib.Path(CASE["file"])
    packages = [folder for folder in file.parents if (folder / "__init__.py").exists()]
    root = packages[-1].parent if packages else file.parent
    sys.path.insert(0, str(root))
    found: Any = importlib.import_module(
        ".".join(file.relative_to(root).with_suffix("").parts).removesuffix(".__init__")
    )
    for name in CASE["function"]:
        owner, found = found, getattr(found, name)
    if CASE["function"][-1] in ("forward", "backward") and hasattr(owner, "apply"):
        apply = lambda *arguments: owner.apply(*arguments)
        parameters = list(inspect.signature(owner.forward).parameters.values())
        apply.__signature__ = inspect.Signature(parameters[parameters[0].name.endswith("ctx") :])  # type: ignore[attr-defined]
        return apply
    return found  # type: ignore[no-any-return]


def laid_out(tensor: Any, layout: Layout | None) -> Any:
    """The same elements: with one axis padded, with the last two exchanged, or with a gap after each."""
    kind, axis = layout or ("dense", 0)
    if kind == "padded":
        room = [size + (16 if own == axis else 0) for own, size in enumerate(tensor.shape)]
        view = tensor.new_empty(room).narrow(axis, 0, tensor.shape[axis])
    elif kind == "transposed":
        view = tensor.new_empty(tensor.mT.shape).mT
    elif kind == "strided":
        view = tensor.new_empty([*tensor.shape, 2])[..., 0]
    else:
        view = tensor.new_empty(tensor.shape)
    return view.copy_(tensor)


def layouts(rank: int) -> list[Layout]:
    return [("padded", axis) for axis in range(1, rank)] + [("transposed", 0)] * (rank > 1) + [("strided", 0)]


class Trial:
    """One process's calls, all with the same values."""

    def __init__(self, given: dict[str, Any], device: str, is_guarded: bool) -> None:
        import torch

        self.torch, self.given, self.device, self.is_guarded = torch, given, device, is_guarded
        self.entry, self.real = load_entry(), torch.float32
        self.zones: list[tuple[Any, int, int]] = []
        self.ranks: dict[str, int] = {}
        self.returns_tensors = False

    def guard(self, poison: int) -> Any:
        """A mode in which each new tensor is moved between red zones."""
        from torch.utils._python_dispatch import TorchDispatchMode

        trial = self

        class Guard(TorchDispatchMode):  # type: ignore[misc]
            def __torch_dispatch__(self, operation: Any, types: Any, arguments: Any = (), keywords: Any = None) -> Any:
                made, name = operation(*arguments, **(keywords or {})), operation.overloadpacket.__name__
                if name not in FACTORIES | FILLED or not trial.is_guarded or made.device.type != trial.device:
                    return made
                size = made.untyped_storage().nbytes()
                whole = trial.torch.full([size + 2 * RED_ZONE], poison, dtype=trial.torch.uint8, device=made.device)
                trial.zones.append((whole, size, poison))
                moved = whole[RED_ZONE : RED_ZONE + size].view(made.dtype).as_strided(made.shape, made.stride())
                return moved.copy_(made) if name in FILLED else moved

        return Guard()

    def tensor(self, name: str, shape: list[int], dtype: Any, change: tuple[str, Layout] | None) -> Any:
        self.ranks[name] = len(shape)
        if math.prod(shape) * dtype.itemsize > MAX_ARGUMENT_BYTES:
            raise MemoryError(f"`{name}` would take more than {MAX_ARGUMENT_BYTES >> 30} GiB")
        values = self.torch.rand(shape, device=self.device) / 2 + 0.25
        return laid_out(values.to(dtype), change[1] if change and change[0] == name else None)

    def arguments(self, change: tuple[str, Layout] | None) -> Iterator[Any]:
        for name, parameter in inspect.signature(self.entry).parameters.items():
            value = self.given.get(name, 0.5 if parameter.default is parameter.empty else parameter.default)
            if isinstance(value, dict) and name in self.given:
                dtype = getattr(self.torch, f"int{8 * value['bytes']}") if value["integer"] else self.real
                value = self.tensor(name, value["shape"], dtype, change)
            if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                yield parameter, value

    def call(self, poison: int, change: tuple[str, Layout] | None = None) -> list[Any]:
        """Gives the results, the arguments as they are afterwards, and the gradients."""
        from torch.utils._pytree import tree_leaves

        torch = self.torch
        torch.manual_seed(0)
        with self.guard(poison):
            pairs = list(self.arguments(change))
            tensors = [value for _, value in pairs if torch.is_tensor(value)]
            reals = [own.requires_grad_() for own in tensors if own.is_floating_point() and self.has_backward()]
            by_name = {own.name: value for own, value in pairs if own.kind == own.KEYWORD_ONLY}
            returned = self.entry(*[value for own, value in pairs if own.name not in by_name], **by_name)
            results = [own for own in tree_leaves(returned) if torch.is_tensor(own)]
            self.returns_tensors = bool(results)
            tracked = [own for own in results if own.requires_grad and reals]
            seeds = [
                self.tensor(f"gradient {at}", list(own.shape), own.dtype, change) for at, own in enumerate(tracked)
            ]
            gradients = torch.autograd.grad(tracked, reals, seeds, allow_unused=True) if tracked else ()
        return [own.detach().double().cpu() for own in (*results, *tensors, *gradients) if own is not None]

    def has_backward(self) -> bool:
        return (
            CASE["function"][-1] in ("forward", "backward") or "backward" in CASE["kernel"] or "bwd" in CASE["kernel"]
        )

    def first_call(self) -> list[Any]:
        """Finds a type of element that the function takes."""
        for real in (self.torch.float32, self.torch.float16):
            self.real = real
            try:
                return self.call(0)
            except Exception as error:
                if any(words in str(error) for words in DEVICE_FAULTS):
                    raise
        self.real = self.torch.bfloat16
        return self.call(0)

    def differ(self, first: list[Any], second: list[Any]) -> bool:
        return not all(self.torch.allclose(a, b, rtol=2e-2, atol=2e-3, equal_nan=True) for a, b in zip(first, second))

    def overrun(self) -> str | None:
        for whole, size, poison in self.zones:
            for side, zone in (("before", whole[:RED_ZONE]), ("past the end of", whole[RED_ZONE + size :])):
                if count := int((zone != poison).sum()):
                    return f"{count} bytes were written {side} a tensor of {size} bytes"
        return None

    def observe(self) -> Verdict:
        first = self.first_call()
        if not self.is_guarded:
            return "clean", ""
        if self.differ(first, self.call(0)):
            return ("fault", seen) if (seen := self.overrun()) else ("open", "its results vary from run to run")
        if CASE["sign"] == "layout":
            return self.compare_layouts(first)
        depends = self.differ(first, self.call(0xFF))
        if CASE["sign"] == "overrun" and (seen := self.overrun()):
            return "fault", seen
        if depends and CASE["sign"] in ("overrun", "unwritten", "left out"):
            return "fault", "its results change with the contents of memory that nothing wrote"
        return "clean", "no red zone is written, and its results do not depend on unwritten memory"

    def compare_layouts(self, dense: list[Any]) -> Verdict:
        if seen := self.overrun():
            return "fault", seen
        for name, layout in [(name, layout) for name, rank in self.ranks.items() for layout in layouts(rank)]:
            try:
                results = self.call(0, (name, layout))
            except Exception as error:
                if any(words in str(error) for words in DEVICE_FAULTS):
                    return "differs", f"with a {layout[0]} `{name}` it fails: {summary(error)}"
                continue
            if self.differ(dense, results):
                return "differs", f"with a {layout[0]} `{name}` its results differ from those on dense copies"
            if seen := self.overrun():
                return "differs", f"with a {layout[0]} `{name}`, {seen}"
        return "clean", "its results are the same in every layout that it takes"


def summary(error: BaseException) -> str:
    return f"{type(error).__name__}: {str(error).strip()}".splitlines()[0][:300]


def count_launches() -> list[str]:
    """Gives the list that the name of each Triton kernel is added to."""
    launched: list[str] = []
    if importlib.util.find_spec("triton"):
        from triton.runtime import interpreter, jit

        for kind in (jit.JITFunction, interpreter.InterpretedFunction):
            kind.run = lambda self, *arguments, run=kind.run, **keywords: (
                launched.append(self.fn.__name__) or run(self, *arguments, **keywords)  # type: ignore[func-returns-value]
            )
    return launched


def child(case: str, device: str, is_guarded: bool) -> Verdict:
    resource.setrlimit(resource.RLIMIT_DATA, (MAX_HOST_BYTES, resource.getrlimit(resource.RLIMIT_DATA)[1]))
    try:
        launched, trial = count_launches(), Trial(CASE[case], device, is_guarded)
    except Exception as error:
        return "open", f"it cannot be imported: {summary(error)}"
    try:
        verdict = trial.observe()
    except Exception as error:
        objections = DEVICE_FAULTS + (REFUSALS if CASE["sign"] in ("refusal", "left out") else ())
        if any(words in str(error).lower() for words in objections):
            return "fault", f"it fails: {summary(error)}"
        return "refused" if isinstance(error, (AssertionError, ValueError)) else "open", summary(error)
    if verdict[0] == "clean" and CASE["kernel"] not in launched:
        return "unseen", f"`{CASE['kernel']}` was not seen to be launched"
    return ("unseen", "it returns no tensor") if verdict[0] == "clean" and not trial.returns_tensors else verdict


def run(case: str, device: str, sanitizer: str | None = None) -> Verdict:
    """A fault ruins a CUDA context, so each case has a process."""
    command = [sys.executable, os.path.abspath(__file__), "--child", case, device, "" if sanitizer else "guarded"]
    command = [sanitizer, "--tool", CASE["tool"], "--print-limit", "20", *command] if sanitizer else command
    settings = {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1", "PYTHONDONTWRITEBYTECODE": "1", "CUDA_LAUNCH_BLOCKING": "1"}
    settings["TRITON_INTERPRET"] = "0" if device == "cuda" else "1"
    ended = subprocess.run(
        command, check=False, capture_output=True, text=True, errors="replace", env=os.environ | settings
    )
    lines = ended.stdout.splitlines()
    reports = [line.removeprefix("=========").strip() for line in lines if line.startswith("=========")]
    for head, place in zip(reports, reports[1:]):
        if place.startswith(("at ", "and ")) and CASE["kernel"] in place:
            return "fault", f"compute-sanitizer reports: {head} {place}"
    for line in lines:
        if line.startswith(ANSWER):
            verdict, seen = json.loads(line.removeprefix(ANSWER))
            # Under the sanitizer only its own report says which kernel is at fault.
            return "open" if sanitizer and verdict == "fault" else verdict, seen
    return "open", f"it ended with status {ended.returncode}: {''.join(ended.stderr.strip().splitlines()[-1:])[:300]}"


def judge(device: str) -> Verdict:
    sanitizer = device == "cuda" and shutil.which("compute-sanitizer", path=os.environ["PATH"] + ":/usr/local/cuda/bin")
    is_watched = CASE["sign"] in ("unwritten", "layout", "refusal")
    (verdict, seen), tool = run("witness", device), None
    if verdict in ("clean", "unseen") and sanitizer and CASE["sign"] in ("overrun", "order"):
        tool, is_watched = sanitizer, CASE["sign"] == "overrun"
        verdict, seen = run("witness", device, tool)
        seen = seen or "compute-sanitizer reports nothing"
    control = run("control", device, tool) if CASE["control"] and verdict in ("fault", "refused") else None
    if control and control[0] not in ("clean", "unseen"):
        return "open", f"at round inputs too: {control[1]}"
    if verdict == "differs":
        return "fault", seen
    if verdict == "fault" and not control and CASE["has_guesses"]:
        return "open", f"the shape of some tensor is a guess, and may be the cause: {seen}"
    if verdict == "refused" and control:
        return "clean", f"its own checks refuse that: {seen}"
    if verdict == "clean" and not (is_watched and CASE["is_simulated"]):
        return "open", "it shows no fault, and might not"
    return verdict if verdict in ("fault", "clean") else "open", seen


def main() -> int:
    parser = argparse.ArgumentParser(description=f"Calls {'.'.join(CASE['function'])} at inputs that expose a fault.")
    parser.add_argument("--backend", choices=["gpu", "host"], default="gpu", help="the GPU, or Triton's interpreter")
    parser.add_argument("--task", help=argparse.SUPPRESS)
    parser.add_argument("--child", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        print(f"\n{ANSWER}{json.dumps(child(options.child[0], options.child[1], bool(options.child[2])))}")
        return 0
    with tempfile.TemporaryDirectory() as cache:
        os.environ["TRITON_CACHE_DIR"] = cache
        verdict, seen = judge("cuda" if options.backend == "gpu" else "cpu")
    print(f"{verdict}: {seen}")
    if options.task:
        pathlib.Path("verdict.json").write_text(json.dumps([verdict, seen]))
    return {"clean": 0, "fault": 1}.get(verdict, 2)


if __name__ == "__main__":
    sys.exit(main())
