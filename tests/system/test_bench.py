"""The benchmarks run and report properly. How fast anything is, is not tested."""

import os
import re
import sys
from contextlib import contextmanager
from functools import partial
from xml.etree import ElementTree

import pytest

from bench_tables import NUMBER, WHOLE_RUN_SECONDS, cells, read_table
from support import BIN, CHECKOUT, program, run

sys.path.insert(0, str(CHECKOUT))
from bench.runner.sampling import Plan, Samples, take_turns  # noqa: E402
from bench.runner.table import Peer, Row  # noqa: E402

BRIEFLY = ["--runs", "1", "--seconds", "0.02"]


def bench(*arguments, programs=BIN, **options):
    return run([CHECKOUT / "bench/run", *BRIEFLY, *arguments],
               env={**os.environ, "HYDRA_BIN": str(programs)}, **options)


def test_every_measurement_gives_well_formed_rows_and_a_chart(tmp_path):
    chart = tmp_path / "chart.svg"
    rows = read_table(bench("--cores", "1", "--chart", chart, timeout=WHOLE_RUN_SECONDS).stdout)
    assert len(rows) == 18
    assert sum(bool(row["Target"]) for row in rows) == 11
    for row in rows:
        assert re.fullmatch(NUMBER + r" \S+", row["Hydra"]), row
        assert re.fullmatch(NUMBER if row["Peer"] else "", row["Peer's figure"]), row
        has_ratio = row["Peer's figure"] not in ("", "0.00")  # a stalled peer's rate rounds to 0
        assert re.fullmatch(NUMBER if has_ratio else "", row["Ratio"]), row
        assert row["Met"] in (["yes", "**no**"] if row["Target"] else [""]), row

    drawn = set(ElementTree.parse(chart).getroot().itertext())
    compared = {row["Measure"] for row in rows if row["Peer"] == "gRPC" and row["Ratio"]}
    assert compared and compared <= drawn


def test_one_measurement_can_be_chosen():
    rows = read_table(bench("deep", "--cores", "1", "--runs", "2").stdout)
    assert [(row["Measure"], row["Cores"]) for row in rows] == [("32 B, 128 in flight", "1")]


def test_a_server_that_fails_every_call_gets_no_figure(tmp_path):
    """HTTP/2 alone cannot tell: the greeter's UNIMPLEMENTED comes with status 200."""
    impostor = tmp_path / "bench/rpc_echo"
    impostor.parent.mkdir()
    impostor.write_text(f"#!/bin/sh\nexec '{program('samples/greeter/server')}' 127.0.0.1:0\n")
    impostor.chmod(0o755)
    result = bench("h2load", "--cores", "1", programs=tmp_path, expect=1)
    assert "was not echoed" in result.stderr
    assert read_table(result.stdout) == []


@pytest.mark.parametrize("arguments, complaint", [
    (["quick"], "no measurement 'quick'"),
    (["--runs", "0"], "--runs must be"),
    (["--seconds", "nan"], "--seconds must be"),
    (["--chart", "/no/such/chart.svg"], "cannot write /no/such/chart.svg"),
])
def test_the_runner_refuses_wrong_usage_before_it_builds(arguments, complaint):
    stderr = bench(*arguments, programs="", expect=2).stderr
    assert stderr.startswith("usage:") and complaint in stderr


@pytest.mark.parametrize("name, arguments, complaint", [
    ("rpc_echo", "server 0 --nested", 'does not take "--nested"'),
    ("rpc_echo", "server 0 --workers", "--workers needs a value"),
    ("rpc_echo", "server 0 --workers 0", "--workers must be a number"),
    ("grpc_echo", "server 0 --workers 2", 'does not take "--workers"'),
    ("bare_echo", "server", "usage:"),
])
def test_the_programs_refuse_wrong_usage(name, arguments, complaint):
    assert complaint in run([program(f"bench/{name}"), *arguments.split()], expect=2).stderr


@pytest.mark.parametrize("row, judgement", [
    (Row("m", 1, "calls/s", 900, Peer("p", 1000, 0.9), 0.9), ["0.90", "ratio ≥ 0.9", "yes"]),
    (Row("m", 1, "calls/s", 899, Peer("p", 1000, 0.899), 0.9), ["0.89", "ratio ≥ 0.9", "**no**"]),
    (Row("m", 1, "B", 2047, under=2048), ["", "< 2,048 B", "yes"]),
    (Row("m", 1, "B", 2048, under=2048), ["", "< 2,048 B", "**no**"]),
])
def test_a_row_is_judged_by_its_target(row, judgement):
    assert cells(row.markdown())[-3:] == judgement


def test_contestants_go_back_and_forth_and_are_restarted():
    events = []

    @contextmanager
    def contestant(name):
        def trial():
            events.append(name)
            return {"x": len(events)}

        events.append("(")
        yield trial
        events.append(")")

    first, second = take_turns(Plan(runs=3, seconds=1, runs_per_start=2),
                               partial(contestant, "a"), partial(contestant, "b"))
    assert "".join(events) == "((abba))((ab))"
    assert (first.by_unit, second.by_unit) == ({"x": [3, 6, 11]}, {"x": [4, 5, 12]})


def test_a_ratio_comes_from_pairs_so_that_drift_cancels():
    """The machine's speed doubles in the middle of the second pair."""
    ours, theirs = Samples({"x": [90, 90, 180]}), Samples({"x": [100, 200, 200]})
    assert ours.against("p", theirs, "x") == Peer("p", 200, 0.9)
