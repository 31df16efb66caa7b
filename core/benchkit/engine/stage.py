"""One case's tensors on a device, between guard zones. All of a worker's contenders share them."""

import copy
import zlib
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from benchkit.engine.fault import Fault
from benchkit.engine.sheets import GUARD, OUTPUT_GUARD, POISON, Sheet, buffer_bytes, guarded, lay_guards
from benchkit.plugin.types import Call, Device
from benchkit.spec.case import Case
from benchkit.spec.layout import FLOATS, Array, Layout, numpy_dtype

CHUNK = 16 << 20


def chunks(nbytes: int) -> Iterator[tuple[int, int]]:
    return ((start, min(start + CHUNK, nbytes)) for start in range(0, nbytes, CHUNK))


def wrong(reason: str) -> Fault:
    return Fault("wrong", reason)


class Stage:
    def __init__(self, device: Device, case: Case) -> None:
        self.device, self.case = device, case
        self.layouts = {name: guarded(layout) for name, layout in case.layouts.items()}
        self.buffers = {name: device.alloc(buffer_bytes(layout)) for name, layout in self.layouts.items()}
        self.poisoned = False
        self.loaded: Sheet | None = None
        """The inputs that the buffers are known to hold."""

    def call(self, config: Mapping[str, Any]) -> Call:
        """New views for each kernel, so that none can reshape another's."""
        case = self.case
        inputs, outputs = (
            {name: self.device.view(self.buffers[name], self.layouts[name]) for name in names}
            for names in (case.inputs, case.outputs)
        )
        attrs, arguments, variables = copy.deepcopy((case.attrs, case.arguments, case.vars))
        return Call(
            case.op, inputs, outputs, attrs, dict(config), self.device, dict(self.layouts), arguments, variables
        )

    def write(self, name: str, image: Array) -> None:
        for start, stop in chunks(image.size):
            self.device.write(self.buffers[name], start, image[start:stop])

    def load(self, sheet: Sheet) -> None:
        """Puts these inputs in place, or restores those that the op writes."""
        names = self.case.mutates if self.loaded == sheet else self.case.inputs
        images = sheet.images() if names else {}
        for name in names:
            self.write(name, images[name])
        self.loaded = sheet

    @cached_property
    def spare(self) -> Array:
        """Kept, since freeing large temporaries can shrink the heap, and a kernel that allocates would pay for it."""
        return np.empty(max(map(buffer_bytes, self.layouts.values())), np.uint8)

    def load_afresh(self, sheet: Sheet, seed: int | None) -> None:
        """The sheet's values, or with a seed like values that no kernel has seen and that need no reference.

        Both go through the same steps, so that they leave the caches alike.
        """
        self.loaded = None
        for name, image in sheet.images().items():
            layout, fresh = self.layouts[name], self.spare[: image.size]
            fresh[:] = image
            values = fresh[GUARD : GUARD + layout.nbytes].view(numpy_dtype(layout.dtype))
            # Drawn values may change places. Given ones may have structure, which only a common factor keeps.
            drawn = name in self.case.values
            if drawn and values.size:
                given, cut = image[GUARD : GUARD + layout.nbytes].view(values.dtype), -(seed or 0) % values.size
                np.concatenate((given[cut:], given[:cut]), out=values)
            if layout.dtype in FLOATS:
                with np.errstate(all="ignore"):  # so that a checksum which ignores order changes too
                    values[:: max(1, layout.span // 999) if drawn else 1] *= 1 - (1 + seed % 997) / 9970 if seed else 1
            self.write(name, fresh)

    def poison(self) -> None:
        self.poisoned = True
        for name, layout in self.case.outputs.items():
            image = np.full(buffer_bytes(layout), POISON, np.uint8)
            lay_guards(image, layout, OUTPUT_GUARD)
            self.write(name, image)

    def verify(self) -> None:
        """Raises `wrong` if an input or a guard zone has changed."""
        sheet, self.loaded = self.loaded, None
        assert sheet is not None
        for name, image in sheet.images().items():
            if name in self.case.mutates:
                self.verify_guards(name, image[:2])
                continue
            for start, stop in chunks(image.size):
                now, before = self.device.read(self.buffers[name], start, stop - start), image[start:stop]
                if not np.array_equal(now.view(np.uint64), before.view(np.uint64)):
                    raise damage("input", name, self.layouts[name], start + int((now != before).argmax()))
        for name in self.case.outputs:
            self.verify_guards(name, OUTPUT_GUARD)
        self.loaded = sheet

    def verify_guards(self, name: str, pattern: Array) -> None:
        layout, word = self.layouts[name], self.device.info.word
        end = GUARD + -(-layout.nbytes // word) * word
        for first, stop in ((0, GUARD), (end, buffer_bytes(layout))):
            start = first // 256 * 256
            changed = (self.device.read(self.buffers[name], start, stop - start).reshape(-1, 2) != pattern).reshape(-1)
            if changed[first - start :].any():
                raise damage("output", name, layout, first + int(changed[first - start :].argmax()))

    def collect(self, sheet: Sheet, returned: Mapping[str, Any]) -> int:
        """Copies the outputs into a sheet, and returns a fingerprint of them."""
        fingerprint = 0
        for name, image in sheet.images(writable=True).items():
            layout = self.layouts[name]
            if name in returned:
                layout.array(image)[...] = self.fetch(name, returned[name])
            else:
                for start, stop in chunks(image.size):
                    image[start:stop] = self.device.read(self.buffers[name], start, stop - start)
            fingerprint = zlib.crc32(image[GUARD : GUARD + layout.nbytes].data, fingerprint)
        return fingerprint

    def fetch(self, name: str, native: Any) -> Array:
        layout = self.layouts[name]
        try:
            array = self.device.fetch(native)
        except TypeError as error:
            raise wrong(f"returned something other than this backend's array for {name}: {error}") from None
        if (array.dtype.name, array.shape) != (layout.dtype, layout.shape):
            raise wrong(
                f"returned the wrong type or shape: {name} is {array.dtype.name} {list(array.shape)}, "
                f"not {layout.dtype} {list(layout.shape)}"
            )
        return array

    def name_outputs(self, value: Any) -> dict[str, Any]:
        """What a launch returned: the wanted outputs, or all of the op's, in order."""
        # Through the base type, so that a subclass cannot put its work off until it is read.
        bases: list[Any] = [base for base in (tuple, list) if isinstance(value, base)]
        items = list(bases[0].__iter__(value)) if bases else [value]
        present, wanted = [item for item in items if item is not None], list(self.case.outputs)
        if len(present) == len(wanted) or not wanted:
            return dict(zip(wanted, present, strict=False))
        named = {name: item for name, item in zip(self.case.signature, items, strict=False) if item is not None}
        if len(items) > len(self.case.signature) or not named.keys() >= set(wanted):
            raise wrong(f"returned {len(present) or 'no'} arrays, where the case wants {', '.join(wanted)}")
        return {name: named[name] for name in wanted}


def damage(role: str, name: str, layout: Layout, byte: int) -> Fault:
    element = (byte - GUARD) // layout.itemsize
    if 0 <= element < layout.span:
        return wrong(f"altered an input: {name} changed, first at element {element}")
    before = f"{-element} elements before the start of {role} {name}"
    after = f"at element {element} of {role} {name}, which has {layout.span}"
    return Fault("wrong", f"wrote out of bounds: {before if element < 0 else after}", taints=True)
