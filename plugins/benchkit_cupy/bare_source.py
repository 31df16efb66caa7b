"""What a CUDA file says about names before it is compiled: its kernels, and which names may be macros."""

import re
from collections.abc import Iterator
from pathlib import Path

from benchkit_common.header import read_text

# Each alternative matches once it has begun, closed or not, so that the scan never goes back.
TOKEN = re.compile(r"""//[^\n]*|/\*.*?(?:\*/|\Z)|"(?:\\.|[^"\\\n])*+"?|\\\n|\w+|->|[=!<>]=|\S|\n""", re.DOTALL)
INCLUDE = re.compile(r'^[ \t]*+#[ \t]*+include[ \t]*+"([^"\n\0]{1,200})"', re.MULTILINE)
NOT_TYPES = {"return", "else", "case", "do", "and", "or", "not", "sizeof", "const", "volatile", "unsigned", "typedef"}
NOT_KERNELS = {"__launch_bounds__", "__cluster_dims__", "__maxnreg__", "__attribute__"}
QUALIFIERS = {"const", "volatile", "__restrict__", "__restrict", "*"}
MAX_INCLUDES = 64


def lines_of(text: str) -> Iterator[tuple[int, list[str]]]:
    """Logical lines without comments and strings, each with the number of its first line."""
    words: list[str] = []
    start = number = 1
    for token in TOKEN.findall(text + "\n"):
        number += token.count("\n")
        if token == "\n":
            yield start, words
            start, words = number, []
        elif not token.startswith(("//", "/*", '"', "\\")):
            words.append(token)


class Unit:
    """A file, with those that it includes in quotes."""

    def __init__(self, path: Path, text: str) -> None:
        self.kernels: dict[str, tuple[int, list[str]]] = {}
        """The line and the parameter list of each `__global__` function in the file itself."""
        self.mentioned: set[str] = set()
        self.declared: set[str] = set()
        """As a variable, a parameter, a member or a function, any of which a macro would break."""
        self.fixed: dict[str, str] = {}
        """Where a name is given a value that no macro can change."""
        self.find_kernels(self.scan(path.name, text))
        seen, waiting = {path}, [(path, text)]
        while waiting:
            parent, source = waiting.pop()
            for name in INCLUDE.findall(source)[:MAX_INCLUDES]:
                if (
                    (file := (parent.parent / name).resolve()) not in seen
                    and len(seen) < MAX_INCLUDES
                    and file.is_file()
                ):
                    seen.add(file)
                    waiting.append((file, read_text(file)))
                    self.scan(file.name, waiting[-1][1])

    def scan(self, file: str, text: str) -> list[tuple[int, str]]:
        """Notes the names, and returns the words outside directives with their lines."""
        code: list[tuple[int, str]] = []
        tested: set[str] = set()
        for number, words in lines_of(text):
            self.mentioned.update(words)
            if words[:1] != ["#"]:
                code += [(number, word) for word in words]
            elif words[1:2] != ["define"]:
                tested.update(words)
            elif words[2:] and words[2] not in tested:
                self.fixed[words[2]] = f"{file}:{number}"
        words, depth = ["", "", *(word for _, word in code), ""], 0
        for index, (number, word) in enumerate(code):
            earlier, before, after = words[index], words[index + 1], words[index + 3]
            depth += (word == "{") - (word == "}")
            if before in (".", "->") or after == "=" or (before.isidentifier() and before not in NOT_TYPES):
                self.declared.add(word)
            if before == "unsigned" and after in ",)":
                self.declared.add(word)
            if after == "=" and (earlier == "constexpr" or (earlier == "const" and not depth)):
                self.fixed[word] = f"{file}:{number}"
        return code

    def find_kernels(self, code: list[tuple[int, str]]) -> None:
        looking, before = False, ""
        parameters: list[str] | None = None
        depth = 0
        for number, word in code:
            looking |= word == "__global__"
            if looking and word == "(" and not depth and before not in NOT_KERNELS:
                looking, parameters = False, []
                self.kernels[before] = (number, parameters)
            elif parameters is not None:
                parameters.append(word)
            if looking or parameters is not None:
                depth += (word == "(") - (word == ")")
                parameters = parameters if depth > 0 else None
            before = word

    def takes_macro(self, name: str) -> bool:
        return name.isidentifier() and name in self.mentioned and name not in self.declared and name not in self.fixed

    def type_word(self, kernel: str, parameter: str) -> str:
        """The last word of a parameter's type, such as `float4`."""
        words = [word for word in self.kernels[kernel][1] if word not in QUALIFIERS]
        return words[words.index(parameter) - 1] if parameter in words else ""
