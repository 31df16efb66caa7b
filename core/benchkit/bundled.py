"""The specs that ship with benchkit."""

from pathlib import Path

DEFAULT = "skip_group_norm"


def specs() -> dict[str, Path]:
    """In a wheel they lie inside the package; in a checkout, at its top."""
    package = Path(__file__).parent
    folder = package / "specs" if (package / "specs").is_dir() else package.parents[1] / "specs"
    return {path.stem: path for path in sorted(folder.glob("*.json"))}
