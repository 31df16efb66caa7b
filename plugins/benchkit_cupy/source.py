"""What is to be compiled, and the text that both compilers are given."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

INCLUDE = Path(__file__).parent / "include"
KERNELS = Path(__file__).parent / "kernels"
Defines = Mapping[str, int | float | str]


class CompileError(Exception):
    """The compiler's whole output. Its line numbers are the source file's own."""


@dataclass(frozen=True)
class Source:
    text: str
    path: Path | None
    name: str
    """The kernel, with any namespace and template arguments."""
    defines: tuple[tuple[str, str], ...]

    @classmethod
    def of(cls, source: Path | str, name: str, defines: Defines | None = None) -> "Source":
        macros = tuple((key, str(int(v) if isinstance(v, bool) else v)) for key, v in sorted((defines or {}).items()))
        for key, value in macros:
            if not key.isidentifier() or "\n" in value:
                raise ValueError(f"a define is an identifier and a value on one line, not {key!r} and {value!r}")
        if isinstance(source, Path):
            return cls(source.read_text(encoding="utf-8-sig", errors="replace"), source.absolute(), name, macros)
        if re.fullmatch(r"[^\n{;]*\.cuh?", source):
            raise TypeError(f"a string is taken as source text; for a file, pass Path({source!r})")
        return cls(source, None, name, macros)

    @property
    def include_flags(self) -> list[str]:
        return [f"-I{folder}" for folder in ([self.path.parent] if self.path else []) + [INCLUDE]]

    def unit(self, ending: str) -> str:
        """The translation unit. In `ending`, BENCHKIT_KERNEL is the kernel and BENCHKIT_SIGNATURE describes it."""
        label = (self.path.as_posix() if self.path else "kernel.cu").replace('"', '\\"')
        return "\n".join(
            [
                "#include <benchkit_signature.cuh>",
                *(f"#define {key} {value}" for key, value in self.defines),
                f'#line 1 "{label}"',
                self.text,
                '\n#line 1 "<looking up the kernel by name>"',
                f"#define BENCHKIT_KERNEL (&{self.name})",
                "#define BENCHKIT_SIGNATURE benchkit::describe(decltype(BENCHKIT_KERNEL)())",
                ending + "\n",
            ]
        )
