"""The built-in ops: for each its signature, validation, reference, error bound and cost."""

from benchkit.ops.base import Op
from benchkit.ops.elementwise import Add
from benchkit.ops.group_norm import SkipGroupNorm

BUILT_IN: dict[str, Op] = {op.name: op for op in (SkipGroupNorm(), Add())}
