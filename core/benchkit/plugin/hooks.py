"""The hooks. They only register; behaviour lives on the classes that they return."""

from collections.abc import Iterable

import pluggy

from benchkit.ops.base import Op
from benchkit.plugin.types import Backend, Kernel

GROUP = "benchkit"

hookspec = pluggy.HookspecMarker(GROUP)
hookimpl = pluggy.HookimplMarker(GROUP)


@hookspec
def benchkit_backends() -> Iterable[Backend]:  # type: ignore[empty-body]
    """The backends of this plugin."""


@hookspec
def benchkit_kernels() -> Iterable[Kernel]:  # type: ignore[empty-body]
    """The kernels of this plugin, for its own backends or anyone's."""


@hookspec
def benchkit_ops() -> Iterable[Op]:  # type: ignore[empty-body]
    """The ops of this plugin."""
