import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from codegen_diff.pool.slots import Slots

PATIENCE = 30


def enter(slot, then):
    with slot:
        return then()


def test_no_more_jobs_run_than_there_are_slots(tmp_path):
    slots, running, together = Slots(2, tmp_path), [], threading.Barrier(2, timeout=PATIENCE)

    def job():
        running.append(None)
        together.wait()
        seen = len(running)
        together.wait()
        running.pop()
        return seen

    with ThreadPoolExecutor(8) as threads:
        assert set(threads.map(lambda n: enter(slots.take(build=n % 3 == 0), job), range(24))) == {2}


def test_a_build_goes_before_the_captures_that_wait(tmp_path):
    slots, order = Slots(1, tmp_path), []
    with ThreadPoolExecutor(4) as threads, slots.take(build=False):
        for build in (False, False, True):
            threads.submit(enter, slots.take(build), lambda build=build: order.append(build))
        while not slots._waiting_builds:
            threading.Event().wait(0.001)
    assert order == [True, False, False]


def test_builds_leave_their_slots_to_captures_until_the_headers_are_compiled(tmp_path):
    slots = Slots(2, tmp_path)
    with ThreadPoolExecutor(2) as threads:
        with slots.take_for_cpp():
            second = threads.submit(enter, slots.take_for_cpp(), lambda: "built")
            assert threads.submit(enter, slots.take(build=False), lambda: "captured").result(PATIENCE) == "captured"
            assert not second.done()
        assert second.result(PATIENCE) == "built"


@pytest.mark.parametrize("earlier_run", [False, True])
def test_with_the_headers_compiled_builds_run_side_by_side(tmp_path, earlier_run):
    if earlier_run:
        (tmp_path / "header.h.gch").touch()
    slots = Slots(2, tmp_path)
    if not earlier_run:
        enter(slots.take_for_cpp(), lambda: None)
    with ThreadPoolExecutor(1) as threads, slots.take_for_cpp():
        assert threads.submit(enter, slots.take_for_cpp(), lambda: "built").result(PATIENCE) == "built"
