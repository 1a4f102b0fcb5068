"""The cluster's benchmark runs and reports properly. How fast anything is, is not tested."""

import os
import re

from bench_tables import NUMBER, WHOLE_RUN_SECONDS, read_table
from support import BIN, CHECKOUT, run


def test_every_measurement_gives_well_formed_rows():
    table = run([CHECKOUT / "bench/cluster", "--runs", "1", "--scale", "0.01"],
                env={**os.environ, "HYDRA_BIN": str(BIN)}, timeout=WHOLE_RUN_SECONDS).stdout
    rows = read_table(table)
    assert len(rows) == 26
    assert sum(bool(row["Target"]) for row in rows) == 19
    for row in rows:
        assert re.fullmatch(NUMBER + " .+", row["Hydra"]), row
        assert row["Met"] in (["yes", "**no**"] if row["Target"] else [""]), row


def test_a_short_soak_loses_no_result():
    """It is too short for memory to settle, so only that may fail."""
    soak = run([CHECKOUT / "bench/soak", "--minutes", "0.05"], expect=None,
               env={**os.environ, "HYDRA_BIN": str(BIN)}, timeout=WHOLE_RUN_SECONDS)
    assert all(cause.endswith(" grows") for cause in soak.stderr.strip().split("; ") if cause)
    assert re.search(r"^[1-9]\d+ results were checked", soak.stdout, re.MULTILINE)
    assert len(re.findall(r"\| (yes|\*\*no\*\*) \|$", soak.stdout, re.MULTILINE)) == 4
