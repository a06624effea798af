"""Work on a long sequence, on several threads, in bounded memory."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_order(work: Callable[[Item], Result], items: Iterable[Item], threads: int) -> Generator[Result, None, None]:
    """`map` on `threads` threads, while one more fetches the items. Only a few are held at a time."""
    source, pending = iter(items), deque[Future[list[Result]]]()

    def work_on(fetched: Future[Item | None]) -> list[Result]:
        return [] if (item := fetched.result()) is None else [work(item)]

    with ThreadPoolExecutor(1) as fetcher, ThreadPoolExecutor(threads) as workers:
        try:
            while True:
                while len(pending) < 2 * threads + 2:
                    pending.append(workers.submit(work_on, fetcher.submit(lambda: next(source, None))))
                if not (results := pending.popleft().result()):
                    return
                yield results.pop()
        finally:
            workers.shutdown(wait=False, cancel_futures=True)
            fetcher.shutdown(wait=False, cancel_futures=True)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
