import threading
import time

import pytest

from psycat._util.threads import check_interrupt, thread_map


def test_an_interrupt_ends_the_tasks_that_are_running():
    started, finished = threading.Event(), []

    def task(number):
        if number == 0:
            started.wait()
            raise KeyboardInterrupt
        started.set()
        for _ in range(6000):
            check_interrupt()
            time.sleep(0.01)
        finished.append(number)

    with pytest.raises(KeyboardInterrupt):
        list(thread_map(task, [0, 1, 2], 2))
    assert not finished
