"""What a WGSL file declares, and what each entry point uses: wgpu-py has no reflection.

One scan, which accepts any text. Finding syntax errors is left to the compiler.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

TOKEN = re.compile(r"//[^\n]*|/\*|\w+|\S")
NESTING = re.compile(r"/\*|\*/")
KEYWORDS = ("var", "override", "const", "alias", "struct", "fn", "enable")


@dataclass(frozen=True)
class Attribute:
    words: tuple[str, ...]
    start: int
    stop: int


@dataclass
class Declaration:
    kind: str
    line: int
    attributes: dict[str, Attribute]
    name: str = ""
    space: list[str] = field(default_factory=list)
    """Of a `var`: the words between its angle brackets."""
    words: list[str] = field(default_factory=list)
    """All that follows the name."""

    @property
    def type(self) -> list[str]:
        head = self.words[: self.words.index("=")] if "=" in self.words else self.words
        return head[1:]

    @property
    def initial(self) -> list[str]:
        return self.words[self.words.index("=") + 1 :] if "=" in self.words else []


def tokens(text: str) -> Iterator[re.Match[str]]:
    at = 0
    while found := TOKEN.search(text, at):
        at = found.end()
        if found[0] == "/*":
            depth = 1
            while depth and (mark := NESTING.search(text, at)):
                depth, at = depth + (1 if mark[0] == "/*" else -1), mark.end()
            if depth:
                return
        elif not found[0].startswith("//"):
            yield found


def closing(words: Sequence[str], at: int, pair: str) -> int:
    """Just past the bracket that closes the first one from `at` on."""
    depth = 0
    for index in range(at, len(words)):
        depth += (words[index] == pair[0]) - (words[index] == pair[1])
        if words[index] == pair[1] and depth <= 0:
            return index + 1
    return len(words)


def declarations(text: str) -> Iterator[Declaration]:
    found = list(tokens(text))
    words = [token[0] for token in found]
    attributes: dict[str, Attribute] = {}
    at, line, counted = 0, 1, 0
    while at < len(words) - 1:
        word, start, at = words[at], found[at].start(), at + 1
        if word == "@":
            stop = closing(words, at, "()") if words[at + 1 : at + 2] == ["("] else at + 1
            attributes[words[at]] = Attribute(tuple(words[at + 2 : stop - 1]), start, found[stop - 1].end())
            at = stop
        elif word in KEYWORDS:
            line, counted = line + text.count("\n", counted, start), start
            declaration, attributes = Declaration(word, line, attributes), {}
            if words[at] == "<":
                stop = closing(words, at, "<>")
                declaration.space, at = words[at + 1 : stop - 1], stop
            if word in ("fn", "struct"):
                stop = closing(words, at, "{}")
            else:
                stop = next((index for index in range(at, len(words)) if words[index] == ";"), len(words))
            declaration.name, declaration.words, at = "".join(words[at : at + 1]), words[at + 1 : stop], stop
            yield declaration


def free_names(declaration: Declaration) -> set[str]:
    """The names that a declaration takes from the module: not members, parameters or locals."""
    names = {word for attribute in declaration.attributes.values() for word in attribute.words}
    words = ["", *declaration.words, ""]
    scopes: list[set[str]] = [set()]
    loops: list[int] = []
    pending: set[str] = set()
    declaring = False
    for index in range(1, len(words) - 1):
        before, word, after = words[index - 1 : index + 2]
        if word in ("{", "for"):
            loops += [len(scopes) + 1] * (word == "for")
            scopes.append(pending)  # a function's parameters
            pending = set()
        elif word == "}" and len(scopes) > 1:
            scopes.pop()
            if loops and loops[-1] == len(scopes):
                del loops[-1], scopes[-1]
        elif word == ";":  # a local's initialiser still sees the name that it hides
            scopes[-1] |= pending
            pending = set()
        elif word in ("let", "var", "const"):
            declaring = True
        elif word.isidentifier() and before not in (".", "@"):
            if (declaring and after in (":", "=")) or (len(scopes) == 1 and after == ":"):
                pending.add(word)
                declaring = False
            elif not any(word in scope for scope in scopes):
                names.add(word)
    return names


class Module:
    def __init__(self, text: str) -> None:
        self.text = text
        found = list(declarations(text))
        self.enabled = {word for one in found if one.kind == "enable" for word in (one.name, *one.words)}
        self.declared = {one.name: one for one in found if one.kind != "enable"}
        self.entries = [one.name for one in found if one.kind == "fn" and "compute" in one.attributes]
        self.resources = [one for one in found if one.kind == "var" and "binding" in one.attributes]

    def used_by(self, entry: str) -> list[Declaration]:
        seen, waiting = {entry}, [entry]
        while waiting:
            fresh = (free_names(self.declared[waiting.pop()]) & self.declared.keys()) - seen
            seen |= fresh
            waiting += fresh
        return [one for name, one in self.declared.items() if name in seen]

    def renumbered(self) -> str:
        """The text with resource i at `@group(0) @binding(i)` and overrides known by name. No line moves."""
        edits = [(one.attributes["id"], "") for one in self.declared.values() if "id" in one.attributes]
        for index, one in enumerate(self.resources):
            edits += [(one.attributes["group"], "@group(0)"), (one.attributes["binding"], f"@binding({index})")]
        pieces, at = [], 0
        for attribute, new in sorted(edits, key=lambda edit: edit[0].start):
            pieces += [
                self.text[at : attribute.start],
                new,
                "\n" * self.text.count("\n", attribute.start, attribute.stop),
            ]
            at = attribute.stop
        return "".join([*pieces, self.text[at:]])
