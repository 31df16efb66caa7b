"""The child process that imports plugins in order to describe them."""

from benchkit.engine.revision import Revision
from benchkit.plugin import loading


class Scout:
    enter = staticmethod(Revision.enter)
    describe = staticmethod(loading.describe)
