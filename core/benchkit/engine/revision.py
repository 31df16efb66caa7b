"""The user's whole tree at an earlier git revision, laid out beside their checkout without touching it."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from benchkit.errors import BadInput, Unavailable


@dataclass(frozen=True)
class Revision:
    name: str
    root: Path
    """The checkout."""
    tree: Path
    """Its files at the revision."""

    def relocate(self, path: Path) -> Path | None:
        """Where a file of the checkout was. None for a file that is not the checkout's own."""
        if not path.is_relative_to(self.root) or "site-packages" in path.relative_to(self.root).parts:
            return None
        return self.tree / path.relative_to(self.root)

    def enter(self, packages: list[Path]) -> None:
        """Makes this process import and open the revision's files. benchkit itself is imported already."""

        def then(path: Path) -> str:
            old = self.relocate(path.resolve())
            return str(old if old and old.exists() else path)

        sys.path[:] = [then(entry) for entry in (*packages, *map(Path, sys.path))]
        os.chdir(then(Path.cwd()))


def git(folder: Path, *words: str, index: Path | None = None) -> str | None:
    environment = {**os.environ, "GIT_INDEX_FILE": str(index)} if index else None
    try:
        done = subprocess.run(["git", *words], cwd=folder, env=environment, capture_output=True)
    except FileNotFoundError:
        raise Unavailable("--against needs git, which is not installed") from None
    return None if done.returncode else os.fsdecode(done.stdout).removesuffix("\n")


def check_out(ref: str, folder: Path) -> Revision:
    top = git(Path.cwd(), "rev-parse", "--show-toplevel")
    if not top:
        raise BadInput(f"--against {ref}: {Path.cwd()} is not in a git repository")
    root = Path(top).resolve()
    commit = git(root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
    if not commit:
        shallow = git(root, "rev-parse", "--is-shallow-repository") == "true"
        fetch = (
            "this is a shallow clone: run `git fetch --unshallow`, or `git fetch --depth=1 origin BRANCH` and pass "
            "FETCH_HEAD; on GitHub Actions give actions/checkout `fetch-depth: 0`"
        )
        raise BadInput(f"--against {ref}: no such revision; {fetch if shallow else 'does it need a `git fetch`?'}")
    tree = folder.resolve() / commit
    if not tree.exists() and not export(root, commit, tree):
        raise BadInput(f"--against {ref}: git cannot lay out its files")
    return Revision(commit[:8], root, tree)


def export(repository: Path, commit: str, tree: Path) -> bool:
    """Through an index of its own: `git archive` would leave out submodules and `export-ignore` files."""
    tree.mkdir(parents=True, exist_ok=True)
    index = tree.with_name(f"{tree.name}.index")
    done = git(repository, "read-tree", commit, index=index) is not None
    done = done and git(repository, "checkout-index", "--all", f"--prefix={tree.as_posix()}/", index=index) is not None
    index.unlink(missing_ok=True)
    for entry in (git(repository, "ls-tree", "-r", "-d", "-z", commit) or "").split("\0"):
        header, _, name = entry.partition("\t")
        if header.startswith("160000") and (repository / name / ".git").exists():
            done = export(repository / name, header.split()[2], tree / name) and done
    return done
