"""A child process: builds one object, and calls its methods as the parent asks."""

import faulthandler
import os
import pickle
import pkgutil
import sys

from benchkit.engine.fault import Fault


def serve(role: str) -> None:
    # The pipes move out of the way, so that a kernel's print() or input() cannot touch them.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    faulthandler.enable()
    server = pkgutil.resolve_name(role)()
    while True:
        try:
            method, arguments = pickle.load(requests)
        except EOFError:
            return
        try:
            reply = pickle.dumps(getattr(server, method)(*arguments))
        except BaseException as error:  # a plugin's sys.exit() too
            reply = pickle.dumps(Fault.of(error))
        replies.write(reply)
        replies.flush()


if __name__ == "__main__":
    serve(sys.argv[1])
