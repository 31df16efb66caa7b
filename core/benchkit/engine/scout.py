"""The child process that imports plugins in order to describe them."""

from benchkit.plugin import loading


class Scout:
    describe = staticmethod(loading.describe)
