"""The portal's pools, images and guests, in a real browser."""

import csv
import os
import re
import time

from accounts import Member
from clusters import hydractl, listing, local_cluster
from stand_in_images import FOREIGN, stand_in_image
from support import wait_for

GUEST_SECONDS = 180
REFUSAL = "sbatch: error: <b>nowhere</b> is no partition"

# The browser cannot reach the namespaces in which real Slurm runs. These commands queue one job,
# and keep its script for the test to start.
STAND_INS = {
    "sbatch": f"""
        case "$*" in
        *nowhere*) echo '{REFUSAL}' >&2; exit 1 ;;
        *--test-only*) echo 'sbatch: Job 7 to start now' >&2; exit ;;
        esac
        for word; do case $word in --job-name=*) name=${{word#*=}} ;; esac; done
        cat > script
        echo "7|PENDING|Priority|$name" > queue
        echo 7""",
    "squeue": "echo 'JOBID|STATE|REASON|NAME'; cat queue",
    "sinfo": "echo 'NODELIST|PARTITION|AVAIL|STATE|CPUS(A/I/O/T)'; echo 'n|p*|up|idle|0/12/0/12'",
    "scancel": ": > queue",
}


def stand_in_for_slurm(directory):
    """Returns the prefix that leads to it."""
    directory.mkdir()
    (directory / "queue").touch()
    for name, text in STAND_INS.items():
        (directory / name).write_text(f"#!/bin/sh\n{text}\n")
        (directory / name).chmod(0o755)
    return ["env", f"--chdir={directory}", f"HOME={directory}", f"PATH={directory}:/usr/bin:/bin"]


def describe_pool(browser, prefix, partition):
    browser.visit("/pools")
    browser.click("New pool")
    browser.fill("Name", "campus")
    browser.fill("CPUs", 2)
    browser.fill("Time limit", "2h")
    browser.fill("Command prefix", "\n".join(prefix))
    browser.fill("Submit arguments", f"--partition={partition}")
    browser.click("More options")
    browser.fill("Most allocations", 1)
    browser.fill("Leave when idle for", "1h")
    browser.fill("Ask the system every", "200ms")
    browser.click("Dry run")


def test_a_pool_is_tried_added_used_paused_and_removed(browser, spawn, tmp_path):
    slurm = tmp_path / "slurm"
    describe_pool(browser, stand_in_for_slurm(slurm), "short")
    browser.wait_for("The system would accept it")
    browser.click("What would be submitted")
    browser.wait_for("--cpus-per-task=2 --time=120 --partition=short")
    assert listing("pool", "list")["pools"] == []
    browser.click("Add the pool")
    browser.wait_for("2 CPUs, 2h")

    job = hydractl("submit", "--label", "pool=campus", "sleep", "0.1").stdout.strip()
    browser.wait_for("0 running and 1 queued")
    browser.wait_for("Priority")
    queued = (slurm / "queue").read_text()
    (slurm / "next").write_text(queued.replace("PENDING|Priority", "RUNNING|None"))
    (slurm / "next").rename(slurm / "queue")
    browser.wait_for("Starting")
    spawn(["sh", slurm / "script"], env={
        **os.environ, "HOME": str(slurm), "TMPDIR": str(slurm), "SLURM_CPUS_ON_NODE": "2",
        "SLURM_JOB_END_TIME": str(int(time.time()) + 7200)}, cwd=slurm)
    browser.wait_for("1 running and 0 queued")
    hydractl("job", "wait", job)
    browser.click("campus-1")
    browser.wait_for("Borrowed until")
    browser.visit("/nodes")
    assert [link.text for link in browser.all("main a[href='#/pools']")] == ["campus"]
    browser.visit(f"/jobs/{job}")
    browser.wait_for("campus: 1 task")
    browser.visit("/usage")
    browser.wait_for("tasks held")
    browser.click("pools.csv")
    wait_for((browser.downloads / "pools.csv").exists, "the download")
    with open(browser.downloads / "pools.csv") as file:
        assert [(row["pool"], row["tasks"]) for row in csv.DictReader(file)] == [("campus", "1")]

    browser.visit("/pools")
    browser.click("Pause")
    browser.wait_for("Paused")
    browser.click("Resume")
    browser.wait_for("Active")
    browser.click("Remove")
    browser.click("Remove the pool")
    browser.wait_for("No pools")


def test_only_an_administrator_sees_why_a_pool_backs_off(cluster, browser, tmp_path):
    describe_pool(browser, stand_in_for_slurm(tmp_path / "slurm"), "nowhere")
    browser.wait_for(f"The system would refuse it: {REFUSAL}")
    browser.click("Add the pool")
    browser.wait_for("Latest allocations")
    hydractl("submit", "--label", "pool=campus", "true")
    browser.wait_for("Backing off")
    browser.wait_for(REFUSAL)
    assert not browser.all("main b")

    browser.log_in(*Member(cluster, "ada").flags)
    browser.visit("/pools")
    browser.wait_for("in a row")
    assert "nowhere" not in browser.text() and not browser.all("main button")


def choose_files(browser, files):
    browser.fill("Files", "\n".join(map(str, files)))


def test_a_user_uploads_an_image_and_removes_it(cluster, browser, tmp_path):
    hydractl("image", "add", "shared", stand_in_image(tmp_path / "shared"))
    own = stand_in_image(tmp_path / "own")
    browser.log_in(*Member(cluster, "ada").flags)
    browser.visit("/images")
    assert not browser.all("main .danger")
    browser.click("New image")
    browser.fill("Name", "own")
    choose_files(browser, [own / "kernel", own / "image.ini"])
    browser.click("Upload")
    browser.wait_for("These files are not an image")
    choose_files(browser, [own / "disk.raw"])
    browser.click("Upload")
    browser.wait_for("Its owner")
    added = listing("image", "list")["images"][0]
    assert (added["name"], added["user"], added["architecture"]) == ("own", "ada", FOREIGN)

    browser.visit("/guests")
    browser.click("New virtual cluster")
    browser.fill("Name", "lab")
    browser.choose("Image", "own")
    browser.fill("Nodes", 3)
    browser.click("Create")
    browser.wait_for("0 of 3")
    browser.wait_for(f"has QEMU for {FOREIGN} guests")
    browser.visit("/images")
    browser.click("Remove")
    browser.click("Remove the image")
    browser.wait_for("uses the image own")

    browser.visit("/guests")
    browser.click("Remove")
    browser.click("Remove the cluster")
    browser.wait_for("No virtual clusters")
    browser.visit("/images")
    browser.click("Remove")
    browser.click("Remove the image")
    browser.wait_until_gone("Its owner")
    assert [each["name"] for each in listing("image", "list")["images"]] == ["shared"]


def test_a_user_runs_a_guest_from_an_image_that_was_uploaded(image, blank_browser):
    browser = blank_browser
    with local_cluster("--nodes", 1, "--cpus", 1, node_ini="kvm = off\n") as cluster:
        browser.log_in()
        browser.visit("/images")
        browser.click("New image")
        browser.fill("Name", "busybox")
        choose_files(browser, image.iterdir())
        browser.click("Upload")
        browser.wait_for("Run a job")
        browser.visit("/nodes/node1")
        browser.wait_for("in software emulation")

        browser.log_in(*Member(cluster, "ada").flags)
        browser.visit("/images")
        browser.click("Run a job")
        browser.fill("Script", "echo kernel $(uname -r); sleep 600")
        browser.click("Submit")
        browser.wait_for("Emulated")
        wait_for(lambda: re.search(r"kernel \d", browser.text()), "its output", GUEST_SECONDS)
        browser.visit("/guests")
        browser.wait_for("Emulated")
        assert re.search(r"ada\s+busybox\s+Running", browser.text())
        hydractl("job", "cancel", 1)
        browser.wait_for("No guest is running")
        browser.visit("/usage")
        browser.wait_for("busybox of admin")
