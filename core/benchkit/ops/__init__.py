"""The built-in ops: for each its signature, validation, reference, error bound and cost."""

from benchkit.ops.base import Op
from benchkit.ops.elementwise import Add, Mul
from benchkit.ops.gelu import Gelu
from benchkit.ops.group_norm import GroupNorm, SkipGroupNorm
from benchkit.ops.layer_norm import LayerNormalization, RMSNormalization, SkipLayerNormalization
from benchkit.ops.softmax import Softmax

OPS = SkipGroupNorm, GroupNorm, Add, Mul, Gelu, LayerNormalization, SkipLayerNormalization, RMSNormalization, Softmax
BUILT_IN: dict[str, Op] = {op.name: op() for op in OPS}
