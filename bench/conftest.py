"""Collects each row's measurements and ends the run with a table of ratios."""

from collections import defaultdict

import pytest
from threadpoolctl import threadpool_limits

import fastcrf
from bench.memory import in_fresh_process
from bench.report import Figure, format_table, save
from bench.timing import fastest_call
from tests.conftest import corpora  # noqa: F401

ROWS = defaultdict(list)


def pytest_addoption(parser):
    parser.addoption("--turns", type=int, default=1, help="whole fits for each side")


@pytest.fixture
def fit_in_turns(request):
    """Each side is a function and its arguments. Returns each side's fastest fit."""

    def run(*sides):
        turns = range(request.config.getoption("--turns"))
        rounds = [[in_fresh_process(*side) for side in sides] for _ in turns]
        return [min(fits, key=lambda fit: fit.seconds) for fits in zip(*rounds, strict=True)]

    return run


@pytest.fixture(autouse=True)
def one_thread():
    fastcrf.set_num_threads(1)
    with threadpool_limits(1):
        yield


@pytest.fixture
def record():
    """record(row, name, value, unit, target=None). A row's first figure is what it is about."""

    def add(row, name, value, unit, target=None):
        ROWS[row].append(Figure(name, value, unit, target))

    return add


@pytest.fixture
def race(benchmark, record):
    """Time a row's contenders, and return what each one computed.

    They take turns, so that a noisy neighbour slows them all, and each keeps its fastest call.
    pytest-benchmark's own statistics are for the first contender.
    """

    def run(row, contenders, targets=None, *, turns=10, seconds=0.1):
        subject = next(iter(contenders))
        results, calls, best = {}, {}, dict.fromkeys(contenders, float("inf"))
        for _ in range(turns):
            for name, function in contenders.items():
                results[name], fastest, calls[name] = fastest_call(function, seconds)
                best[name] = min(best[name], fastest)
        benchmark.group = row
        benchmark.pedantic(contenders[subject], rounds=calls[subject])
        benchmark.extra_info["fastest"] = best
        for name in contenders:
            record(row, name, best[name], "s", (targets or {}).get(name))
        return results

    return run


def pytest_terminal_summary(terminalreporter):
    if ROWS:
        save(ROWS)
        terminalreporter.section("ratios")
        terminalreporter.write_line(format_table(ROWS))
