"""Keep every worker slot busy."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from typing import TypeVar

from codegen_diff.cache.session import Session
from codegen_diff.pool.process import CancelledError

T = TypeVar("T")
R = TypeVar("R")


def in_parallel(work: Callable[[T], R], items: Iterable[T], session: Session) -> list[R]:
    """Map `work` over `items`, keeping their order. The first error, or an interrupt, cancels the session."""
    # There are spare threads, since one that is parsing, diffing or waiting for the first build holds no slot.
    with ThreadPoolExecutor(session.jobs + 3) as threads:
        try:
            futures = [threads.submit(work, item) for item in items]
            for future in as_completed(futures):
                with suppress(CancelledError):  # The error that ended the session is still to come.
                    future.result()
        except BaseException:
            threads.shutdown(wait=False, cancel_futures=True)
            session.cancel()
            raise
    return [future.result() for future in futures]
