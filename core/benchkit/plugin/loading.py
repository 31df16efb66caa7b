"""Imports plugins and calls their hooks. This runs only in child processes."""

import importlib.machinery
import importlib.util
import json
import pkgutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any

import pluggy

from benchkit.errors import BadInput
from benchkit.ops.base import Op
from benchkit.ops.resolve import bare
from benchkit.plugin import functions, homes, hooks
from benchkit.plugin.digests import imported_libraries, source_digest, source_files
from benchkit.plugin.sources import BackendEntry, KernelEntry, Offer, Source
from benchkit.plugin.types import Backend, Kernel
from benchkit.spec.case import digest

API_VERSION = 1


@dataclass(frozen=True)
class Plugin:
    file: Path | None
    backends: list[Backend]
    kernels: list[Kernel]
    ops: list[Op]


@cache
def import_file(path: Path) -> ModuleType:
    """Imports a user's file under a name of its own."""
    name = f"benchkit_file_{digest(str(path))}"
    loader = importlib.machinery.SourceFileLoader(name, str(path))
    spec = importlib.util.spec_from_file_location(name, path, loader=loader)
    assert spec is not None
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    homes.enter(path)
    # Cached bytecode is keyed by size and whole seconds, so it would hide a quick edit.
    sys.dont_write_bytecode, before = True, sys.dont_write_bytecode
    try:
        exec(compile(path.read_bytes(), str(path), "exec", dont_inherit=True), module.__dict__)
    finally:
        sys.dont_write_bytecode = before
    return module


@cache
def load(source: Source) -> Plugin:
    if source.path and source.backend:  # a bare shader
        kernel = replace(backend_of(source.backend).load(source.path), name=source.name, backend=source.backend.name)
        return Plugin(source.path, [], [kernel], [])
    module = import_file(source.path) if source.path else pkgutil.resolve_name(str(source.module))
    if (wanted := getattr(module, "benchkit_api", API_VERSION)) not in range(1, API_VERSION + 1):
        raise BadInput(f"it was written for plugin API {wanted!r:.20}, and this benchkit has {API_VERSION}; upgrade it")
    manager = pluggy.PluginManager(hooks.GROUP)
    manager.add_hookspecs(hooks)
    manager.register(module, source.name)
    manager.check_pending()
    if not manager.get_hookcallers(module):
        raise TypeError("it has no function marked with @benchkit.hookimpl")
    file = getattr(module, "__file__", None)
    return Plugin(
        Path(file).resolve() if file else None,
        returned(manager.hook.benchkit_backends, Backend),
        returned(manager.hook.benchkit_kernels, Kernel),
        returned(manager.hook.benchkit_ops, Op),
    )


def returned(hook: pluggy.HookCaller, kind: Any) -> list[Any]:
    items = [item for result in hook() for item in ([result] if isinstance(result, kind) else result)]
    for item in items:
        if not isinstance(item, kind):
            raise TypeError(f"{hook.name} returned {item!r:.60}, which is not a benchkit.{kind.__name__}")
        if not isinstance(name := getattr(item, "name", None), str) or not name:
            raise TypeError(f"{hook.name} returned a {kind.__name__} whose name is {name!r:.60}")
    return items


def describe_kernel(kernel: Kernel, source: Source, source_hash: str) -> KernelEntry:
    if not (isinstance(kernel.op, str) and isinstance(kernel.backend, str) and callable(kernel.prepare)):
        raise TypeError(f"kernel {kernel.name!r}: op and backend must be names, and prepare a function")
    for name, values in kernel.tunables.items():
        if isinstance(values, str) or not isinstance(values, Sequence) or not values:
            raise TypeError(f"kernel {kernel.name!r}: tunable {name} must be a list of one or more JSON values")
    plain: Any = json.loads(json.dumps([{k: list(v) for k, v in kernel.tunables.items()}, kernel.device_defaults]))
    tunables, defaults = plain
    return KernelEntry(
        bare(kernel.op), kernel.backend, kernel.name, source, source_hash, tunables, defaults, bool(kernel.default)
    )


def describe(source: Source) -> Offer:
    if source.function and source.path and source.backend:  # which only its own worker may import
        entry = KernelEntry("*", source.backend.name, source.name, source, source_digest(source.path))
        return Offer(source, source.path, (), (entry,), ())
    plugin = load(source)
    source_hash = source_digest(plugin.file) if plugin.file and plugin.kernels else ""
    return Offer(
        source,
        plugin.file,
        tuple(
            BackendEntry(b.name, source, tuple(map(str, b.suffixes)), bool(b.runs_functions)) for b in plugin.backends
        ),
        tuple(describe_kernel(kernel, source, source_hash) for kernel in plugin.kernels),
        tuple(op.name for op in plugin.ops),
        tuple(source_files(source.path)) if source.path else (),
    )


def backend_of(entry: BackendEntry) -> Backend:
    return next(backend for backend in load(entry.source).backends if backend.name == entry.name)


def kernel_of(entry: KernelEntry, order: Sequence[str] = ()) -> Kernel:
    """`order` is the op's inputs, for a plain function."""
    source, wanted = entry.source, (entry.op, entry.backend, entry.name)
    if source.function and source.path:
        function = functions.function_in(import_file(source.path), source.function)
        return Kernel(*wanted, partial(functions.prepare, function, order), returns=True)
    return next(k for k in load(source).kernels if (bare(k.op), k.backend, k.name) == wanted)


@cache
def op_of(source: Source, family: str) -> Op:
    if source.function and source.path:
        function = functions.function_in(import_file(source.path), source.function)
        wants_torch = "torch" in imported_libraries(source.path) and "torch" in sys.modules
        return functions.FunctionOp(function, digest([source_digest(source.path), source.function]), wants_torch)
    return next(op for op in load(source).ops if op.name == family)
