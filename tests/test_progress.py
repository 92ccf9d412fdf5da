"""The progress bar, and stopping with Ctrl-C."""

import io
import sys
import threading
import time
from types import ModuleType

import pytest

import ssanova as ss
from ssanova import progress
from ssanova.fitting.passes import Passes
from tests.conftest import fit, make_table


class Screen(io.StringIO):
    terminal = True

    def isatty(self):
        return self.terminal

    def await_text(self, text):
        deadline = time.monotonic() + 30
        while text not in self.getvalue():
            assert time.monotonic() < deadline, self.getvalue()
            time.sleep(0.01)


@pytest.fixture
def screen(monkeypatch):
    monkeypatch.setattr(progress, "DELAY", 1e-3)
    monkeypatch.setattr(progress, "_REFRESH", 1e-3)
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    return Screen()


@pytest.mark.parametrize("place", ["terminal", "notebook"])
def test_long_work_shows_one_bar_and_clears_it(screen, place, table, monkeypatch):
    fitted, calls = fit("y ~ s(x)", table), []
    monkeypatch.setattr(sys, "stderr", screen)
    if place == "notebook":
        screen.terminal = False
        monkeypatch.setitem(sys.modules, "ipykernel", ModuleType("ipykernel"))

    def statistic(refit):
        calls.append(refit.update(data=table).nobs if calls else 0)
        if len(calls) == 3:
            screen.await_text("2/5 draws")
        return 0

    fitted.bootstrap(statistic, draws=5)
    assert "Fitting" not in screen.getvalue()
    assert not screen.getvalue().split("\r")[-2].strip()


@pytest.mark.parametrize(
    ("terminal", "wanted", "delay", "shown"),
    [
        (False, "auto", 0, False),
        (True, False, 0, False),
        (True, "auto", 60, False),
        (False, True, 60, True),
    ],
)
def test_who_sees_it(screen, table, monkeypatch, terminal, wanted, delay, shown):
    screen.terminal = terminal
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(progress, "DELAY", delay)
    ss.SSANOVA("y ~ s(x)", table).fit(progress=wanted)
    assert ("Fitting" in screen.getvalue()) if shown else not screen.getvalue()


def test_an_interrupt_stops_the_other_threads_at_their_next_block(table):
    fitted = fit("y ~ s(x)", make_table(2000))
    passes = Passes(fitted._fit.problem, fitted._fit.solution.layout)
    blocks, seen = list(passes.problem.blocks(10)), []
    passes._shares = [blocks[:1], blocks[1:]]
    interrupted, ended = threading.Event(), threading.Event()

    def work(chunks):
        for chunk in chunks:
            if chunk.section.batch is blocks[0]:
                raise KeyboardInterrupt
            interrupted.wait()
            seen.append(chunk)
        ended.set()

    with pytest.raises(KeyboardInterrupt):
        passes.map(work)
    interrupted.set()
    ended.wait(1)
    assert len(seen) <= 1
