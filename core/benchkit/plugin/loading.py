"""Imports plugins and calls their hooks. This runs only in child processes."""

import importlib.machinery
import importlib.util
import json
import pkgutil
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import pluggy

from benchkit.ops.base import Op
from benchkit.ops.resolve import bare
from benchkit.plugin import hooks
from benchkit.plugin.digests import source_digest
from benchkit.plugin.sources import BackendEntry, KernelEntry, Offer, Source
from benchkit.plugin.types import Backend, Kernel
from benchkit.spec.case import digest


@dataclass(frozen=True)
class Plugin:
    file: Path | None
    backends: list[Backend]
    kernels: list[Kernel]
    ops: list[Op]


@cache
def import_file(path: Path) -> ModuleType:
    """Imports a user's file under a name of its own. Its neighbours can be imported, as a script's can."""
    name = f"benchkit_file_{digest(str(path))}"
    loader = importlib.machinery.SourceFileLoader(name, str(path))
    spec = importlib.util.spec_from_file_location(name, path, loader=loader)
    assert spec is not None
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    # Cached bytecode is keyed by size and whole seconds, so it would hide a quick edit.
    sys.dont_write_bytecode, before = True, sys.dont_write_bytecode
    try:
        exec(compile(path.read_bytes(), str(path), "exec", dont_inherit=True), module.__dict__)
    finally:
        sys.dont_write_bytecode = before
    return module


@cache
def load(source: Source) -> Plugin:
    module = import_file(source.path) if source.path else pkgutil.resolve_name(str(source.module))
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
        if isinstance(values, str) or not len(values) or not all(isinstance(v, str | int | float) for v in values):
            raise TypeError(f"kernel {kernel.name!r}: tunable {name} must be a list of numbers or strings")
    plain: Any = json.loads(json.dumps([{k: list(v) for k, v in kernel.tunables.items()}, kernel.device_defaults]))
    tunables, defaults = plain
    return KernelEntry(
        bare(kernel.op), kernel.backend, kernel.name, source, source_hash, tunables, defaults, bool(kernel.default)
    )


def describe(source: Source) -> Offer:
    plugin = load(source)
    source_hash = source_digest(plugin.file) if plugin.file and plugin.kernels else ""
    return Offer(
        source,
        plugin.file,
        tuple(BackendEntry(backend.name, source) for backend in plugin.backends),
        tuple(describe_kernel(kernel, source, source_hash) for kernel in plugin.kernels),
        tuple(op.name for op in plugin.ops),
    )


def backend_of(entry: BackendEntry) -> Backend:
    return next(backend for backend in load(entry.source).backends if backend.name == entry.name)


def kernel_of(entry: KernelEntry) -> Kernel:
    wanted = (entry.op, entry.backend, entry.name)
    return next(k for k in load(entry.source).kernels if (bare(k.op), k.backend, k.name) == wanted)


def op_of(source: Source, family: str) -> Op:
    return next(op for op in load(source).ops if op.name == family)
