import threading
from itertools import count, islice

import pytest

from paircore.threads import map_in_threads


def test_lanes_run_side_by_side_and_keep_the_order():
    both_running = threading.Barrier(2, timeout=60)

    def square(number):
        both_running.wait()
        return number * number

    assert list(map_in_threads(square, range(10), threads=2)) == [number * number for number in range(10)]


def test_only_a_few_results_are_made_ahead():
    numbers = count()
    assert list(islice(map_in_threads(str, numbers, threads=2), 3)) == ["0", "1", "2"]
    assert next(numbers) < 10


def test_a_failure_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        list(map_in_threads(lambda number: 1 / number, [2, 1, 0, 3], threads=2))
