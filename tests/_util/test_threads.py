import threading
import time

import pytest

from psycat._util.threads import Pile, check_interrupt, thread_map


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


@pytest.mark.parametrize("n_threads", [1, 3])
def test_a_pile_gives_each_task_once_however_they_multiply(n_threads):
    pile = Pile([1], n_threads)
    assert pile.n_idle == n_threads - 1

    def work(_):
        done = []
        for node in pile:
            pile.extend(child for child in (2 * node, 2 * node + 1) if child < 500)
            done.append(node)
        return done

    done = [node for own in thread_map(work, range(n_threads), n_threads) for node in own]
    assert sorted(done) == list(range(1, 500))


def test_an_error_in_one_task_of_a_pile_leaves_no_thread_waiting():
    pile = Pile([0], 3)

    def work(_):
        for node in pile:
            pile.extend([1 / node])

    with pytest.raises(ZeroDivisionError):
        list(thread_map(work, range(3), 3))
