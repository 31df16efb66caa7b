"""The `aten.*` family. Registering it does not import torch; resolving a case does."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

import benchkit
from benchkit import Array, Case
from benchkit_torch.backend import require


class Aten(benchkit.EmpiricalOp):
    name = "aten.*"

    def resolve(self, case: Case) -> Case:
        require("torch", "torch")
        from benchkit_torch.aten import outputs, values
        from benchkit_torch.aten.invocation import Invocation

        if case.attrs:
            raise benchkit.BadInput(f"attrs: {case.op} takes `arguments` instead")
        call = Invocation.of(case.op, case.arguments, case.inputs)
        outputs.require_judgeable(call)
        results = outputs.infer(call)
        if clashes := sorted(results.keys() & case.inputs.keys()):
            raise benchkit.BadInput(*(f"inputs.{name}: that is the name of an output" for name in clashes))
        mutates = tuple(dict.fromkeys(tensor.name for tensor in call.written))
        case = replace(values.with_valid_values(case, call), signature=tuple(results), mutates=mutates)
        return self.with_outputs(case, {name: result for name, result in results.items() if result})

    def evaluate(self, case: Case, inputs: Mapping[str, Array], wide: bool) -> Mapping[str, Array]:
        from benchkit_torch.aten import reference

        return reference.evaluate(case, inputs, wide)

    def expect(self, case: Case, inputs: Mapping[str, Array]) -> Iterator[benchkit.Block]:
        from benchkit_torch.aten import reference

        for block in super().expect(case, inputs):
            is_index = block.output == "out1" and block.wanted.dtype == np.int64
            tied = reference.ties(case, inputs, block.wanted) if is_index else None
            if tied is None:
                yield block
            else:  # equal values may come in any order
                yield replace(block, allowed=tied * float(max(t.size for t in case.inputs.values())))

    def cost(self, case: Case) -> dict[str, float]:
        from benchkit_torch.aten import cost

        return cost.cost(case)
