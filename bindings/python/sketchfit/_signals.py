"""Lets Ctrl-C, and any other signal whose handler raises, stop a call of the library's.

Python runs signal handlers whenever its main thread executes Python code, so the library's poll
function needs no body."""

import os
import threading
from typing import Any

from ._native import ffi

main_thread = threading.main_thread().ident
raised: list[BaseException] = []  # by handlers, during the main thread's current call


def _record(kind: type[BaseException], error: BaseException, traceback: Any) -> None:
    raised.append(error if isinstance(error, BaseException) else kind(error))


def _adopt_forking_thread() -> None:
    global main_thread
    main_thread = threading.get_ident()


poll = ffi.callback("skf_poll_function", lambda _: 0, error=1, onerror=_record)
os.register_at_fork(after_in_child=_adopt_forking_thread)
