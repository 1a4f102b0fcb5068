"""A real QEMU guest inside an allocation of real Slurm, and what the accounts make of it."""

import csv
import io
from pathlib import Path

from accounts import RATE, UNIT
from pool_scenarios import add_pool, allocations, submit, wait_until_released

GUEST_SECONDS = 300
CPUS = 2


def export(site, table):
    return list(csv.DictReader(io.StringIO(site.hydractl("export", table).stdout)))


def test_a_guest_in_an_allocation_returns_a_file_and_is_charged(slurm, image, tmp_path):
    slurm.hydractl("image", "add", "busybox", image)
    slurm.hydractl("project", "add", "optics")
    slurm.hydractl("cost", "set", "exact", "--rate", RATE)
    slurm.hydractl("account", "set", "optics", "--cost", "exact", "--overrun", "yes")
    # The site's user may well be able to open /dev/kvm.
    node = slurm.files / "node-without-kvm"
    node.write_text(f'#!/bin/sh\nexec {slurm.node_program} --kvm off "$@"\n')
    node.chmod(0o755)
    add_pool(slurm, "--cpus", CPUS, "--max", 1, "--node-program", node)

    (tmp_path / "words").write_text("from outside\n")
    job = submit(slurm, "--vm", "busybox", "--project", "optics", "--cpus", CPUS,
                 "--input", tmp_path / "words", "--output", "answer", "--shell",
                 "{ tr a-z A-Z <words; nproc; cat /proc/sys/kernel/random/boot_id; } >answer")
    slurm.hydractl("job", "wait", job, timeout=GUEST_SECONDS)
    slurm.hydractl("job", "fetch", job, tmp_path / "results")
    words, cpus, boot = (tmp_path / "results/1/answer").read_text().splitlines()
    assert (words, cpus) == ("FROM OUTSIDE", str(CPUS))
    assert boot != Path("/proc/sys/kernel/random/boot_id").read_text().strip()

    wait_until_released(slurm)
    assert list(slurm.scratch.iterdir()) == []
    info = slurm.listing("job", "info", job)
    assert info["nodes"] in [each["node"] for each in allocations(slurm) if each["batchJob"]]
    assert (info["image"], info["kvmCount"], info["emulatedCount"]) == ("busybox", "0", "1")
    assert "0 with KVM, 1 in software emulation" in slurm.hydractl("job", "info", job).stdout

    held_ms = CPUS * int(info["totalWallMs"])
    assert int(info["chargedMicrounits"]) == held_ms * UNIT > 0
    usage = slurm.listing("usage")
    for [row] in (info["pools"], usage["pools"], usage["images"], usage["rows"]):
        assert (row["tasks"], row["heldCpuMs"]) == ("1", str(held_ms))
    [pool] = usage["pools"]
    assert int(pool["totalBorrowedCpuMs"]) >= int(pool["totalHeldCpuMs"]) > 0
    seconds = f"{held_ms / 1000:.3f}"
    assert export(slurm, "jobs")[0]["held_cpu_seconds_by_pool"] == f"slurm={seconds}"
    for view, name in (("pool", "slurm"), ("image", "busybox")):
        [row] = export(slurm, f"{view}s")
        assert (row[view], row["held_cpu_seconds"]) == (name, seconds)
        assert slurm.hydractl("usage", "--by", view).stdout.splitlines()[1].startswith(name)
