"""The child process that makes inputs and compares outputs with the reference. It runs no kernel."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchkit.engine.fault import Fault
from benchkit.engine.sheets import GUARD, INPUT_GUARD, Sheet, lay_guards
from benchkit.engine.verdict import Verdict, compare
from benchkit.ops import BUILT_IN, probe
from benchkit.ops.base import Block, Op
from benchkit.ops.resolve import resolve
from benchkit.plugin import loading
from benchkit.plugin.sources import Source
from benchkit.spec import synth
from benchkit.spec.case import Case, digest
from benchkit.spec.layout import Array, Layout, numpy_dtype

# glibc would otherwise hand each tile's temporaries back to the system, which doubles the reference's time.
ENVIRONMENT = {"MALLOC_TRIM_THRESHOLD_": str(64 << 20), "MALLOC_MMAP_THRESHOLD_": str(4 << 20)}


def find_op(source: Source, family: str) -> Op:
    return BUILT_IN.get(family) or loading.op_of(source, family)


class Judge:
    case: Case
    op: Op

    def __init__(self) -> None:
        self.kept: dict[str, list[Block]] = {}

    def resolve(self, case: Case, source: Source, family: str) -> Case:
        return resolve(case, find_op(source, family))

    def begin(self, case: Case, source: Source, family: str, inputs: Sheet) -> str:
        """Makes the spec's inputs, and returns the kind of the op's bound."""
        self.case, self.op, self.kept = case, find_op(source, family), {}
        arrays = inputs.arrays(writable=True)
        for name, storage in storages(inputs).items():
            synth.fill_tensor(storage, arrays[name], case.values[name])
        return self.op.bound

    def make_probe(self, inputs: Sheet, sheet: Sheet, seed: int) -> None:
        rng = np.random.default_rng(seed)
        patterns, arrays, originals = self.op.probe(self.case, rng), sheet.arrays(writable=True), inputs.images()
        for name, storage in storages(sheet).items():
            if name not in patterns or not sheet.layouts[name].dense:
                storage.view(np.uint8)[:] = originals[name][GUARD : GUARD + storage.nbytes]
            if name in patterns:
                probe.paint(arrays[name], patterns[name], int(rng.integers(2**63)))
            else:
                probe.redraw(storage, self.case.values[name], rng)

    def compare(self, inputs: Sheet, outputs: Sheet, keep: bool, tolerance: Mapping[str, float] | None) -> Verdict:
        """With `keep`, the reference is held for the next kernel instead of being worked in passing."""
        with np.errstate(all="ignore"):
            if keep and inputs.role not in self.kept:
                self.kept[inputs.role] = [self.compact(block) for block in self.expect(inputs)]
            blocks = self.kept.get(inputs.role) or self.expect(inputs)
            return compare(self.case, blocks, outputs.arrays(), inputs.role == "probe", tolerance)

    def expect(self, inputs: Sheet) -> Iterable[Block]:
        arrays = inputs.arrays(writable=True)
        for array in arrays.values():
            array.flags.writeable = False
        return self.op.expect(self.case, arrays)

    def compact(self, block: Block) -> Block:
        """float32 is ample for judging float16, and halves the memory."""
        layout = self.case.judged.get(block.output)
        if layout and layout.dtype == "float16":
            wanted, allowed = (np.asarray(value, np.float32) for value in (block.wanted, block.allowed))
            return replace(block, wanted=wanted, allowed=allowed)
        return block

    def dump(self, folder: Path, inputs: Sheet, outputs: Sheet) -> None:
        folder = folder / file_name(self.case.name)
        written = {f"{n}.after" if n in self.case.mutates else n: array for n, array in outputs.arrays().items()}
        try:
            folder.mkdir(parents=True, exist_ok=True)
            for name, array in {**inputs.arrays(), **written}.items():
                # .npy has no bfloat16, and float32 holds it exactly.
                plain = array.astype(np.float32 if array.dtype.name == "bfloat16" else array.dtype, "C", copy=False)
                np.save(folder / f"{file_name(name)}.npy", plain)
        except OSError as error:
            raise Fault("bad", f"--dump: {error.filename}: {error.strerror}") from None

    def end(self) -> None:
        self.kept = {}


def storages(sheet: Sheet) -> dict[str, Array]:
    """Lays the guards, and returns what lies between them as flat arrays."""

    def storage(image: Array, layout: Layout) -> Array:
        lay_guards(image, layout, INPUT_GUARD)
        return image[GUARD : GUARD + layout.nbytes].view(numpy_dtype(layout.dtype))

    return {name: storage(image, sheet.layouts[name]) for name, image in sheet.images(writable=True).items()}


def file_name(name: str) -> str:
    """One path component that is safe on every system, and differs for different names."""
    safe = re.sub(r'[\x00-\x1f<>:"/\\|?*]|^\.|[. ]$', "_", name).encode()[:150].decode(errors="ignore")
    reserved = re.fullmatch(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", safe, re.IGNORECASE)
    return name if safe == name and not reserved else f"_{safe}-{digest(name)[:8]}"
