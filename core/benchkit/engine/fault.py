"""What ends a contender's turn early."""

import re
import traceback
from pathlib import Path

from benchkit.errors import BadInput, Unavailable, Unsupported

OURS = str(Path(__file__).parents[1])


class Fault(Exception):
    """`status` is a record's, or `bad` for bad input, or `unavailable`."""

    def __init__(self, status: str, reason: str, detail: str = "", taints: bool = False) -> None:
        """`taints` says that the process it happened in can no longer be trusted."""
        super().__init__(status, reason, detail, taints)
        self.status, self.reason, self.detail, self.taints = status, reason, detail, taints

    def __str__(self) -> str:
        return self.reason

    @classmethod
    def of(cls, error: BaseException) -> "Fault":
        if isinstance(error, Fault):
            return error
        for kind, status in ((Unsupported, "unsupported"), (BadInput, "bad"), (Unavailable, "unavailable")):
            if isinstance(error, kind):
                return cls(status, str(error) or status)
        lines = [line.strip() for line in str(error).splitlines() if line.strip()]
        # A compiler's text can run to pages: its first error says most.
        gist = next((line for line in lines if re.search(r"\berror\b.*:.+", line, re.I)), lines[0] if lines else "")
        name = "out of memory" if isinstance(error, MemoryError) else type(error).__name__
        theirs = [
            frame
            for frame in traceback.extract_tb(error.__traceback__)
            if not frame.filename.startswith((OURS, "<")) and "site-packages" not in frame.filename
        ]
        where = f" ({Path(theirs[-1].filename).name}, line {theirs[-1].lineno})" if theirs else ""
        reason = (f"{name}: {gist[:400]}" if gist else name) + ("" if isinstance(error, SyntaxError) else where)
        return cls("error", reason, "".join(traceback.format_exception(error)), taints=isinstance(error, MemoryError))
