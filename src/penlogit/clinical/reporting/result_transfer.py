"""Pass a result to a notebook's kernel over an authenticated local connection, not a file.

A file with the patients' rows would outlive a process that is killed.
"""

import json
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client, Listener
from threading import Thread
from typing import Any


@contextmanager
def serve_result(result: Any) -> Iterator[str]:
    """Yield a token with which `receive_result` can fetch `result` once."""
    key = secrets.token_hex()

    def send_result() -> None:
        with suppress(OSError, EOFError, AuthenticationError), listener.accept() as connection:
            connection.send(result)

    with Listener(authkey=key.encode()) as listener:
        Thread(target=send_result, daemon=True).start()
        yield json.dumps([listener.address, key])


def receive_result(token: str) -> Any:
    """Fetch the result that `serve_result` offers under `token`."""
    address, key = json.loads(token)
    with Client(address, authkey=key.encode()) as connection:
        return connection.recv()
