from tgbench.training.clock import Clock


def test_runs_that_overlap_are_charged_the_time_once_between_them(monkeypatch):
    now = 0
    monkeypatch.setattr("tgbench.training.clock.perf_counter", lambda: now)
    clock = Clock()
    with clock.share_time():
        now += 1
        with clock.share_time():
            second_start = clock()
            now += 6
            second_duration = clock() - second_start
        now += 2
        first_duration = clock()
    assert (first_duration, second_duration) == (6, 3)
