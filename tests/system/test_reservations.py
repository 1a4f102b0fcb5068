"""Reservations, backfill and fair share, with real tasks."""

import os
import signal
from datetime import date, datetime, timedelta

from clusters import call, hydractl, listing
from processes import wait_until_gone
from support import wait_for, wait_for_lines

WHERE = ["--shell", "echo $HYDRA_NODE"]
DAY = date.today() + timedelta(days=30)
HANG = "echo $$ >>hung; exec sleep 600"


def reserve(*words):
    return hydractl("reserve", *words).stdout.strip()


def submit(directory, *words):
    return hydractl("submit", *words, cwd=directory).stdout.strip()


def reservations(*flags):
    return listing(*flags, "reservation", "list").get("reservations", [])


def as_user(cluster, name):
    file = cluster.home.parent / f"{name}.token"
    file.write_text(hydractl("token", "--role", "user", "--name", name).stdout)
    return ["--token-file", file]


def nodes_of(reservation):
    return sorted(each["node"] for each in reservation["slices"])


def test_a_reserved_job_starts_on_time_on_a_busy_cluster(cluster, tmp_path):
    """The hogs never end and have work queued, so nothing but the reservation frees a CPU."""
    hogs = submit(tmp_path, "--array", "1-100", "--priority", 1000, "--shell", HANG)
    first_hogs = wait_for_lines(tmp_path / "hung", 3)
    made = hydractl("reserve", "--cpus", 2, "--start", "+2s", "--duration", "1h", "--json")
    assert "already running" in made.stdout
    start_ms = int(reservations()[0]["startMs"])
    job = submit(tmp_path, "--reservation", 1, "--array", "1-2", "--shell",
                 "date +%s%3N >>began; until [ -e go ]; do sleep 0.02; done")
    assert all(int(line) >= start_ms for line in wait_for_lines(tmp_path / "began", 2))
    assert listing("job", "info", hogs)["runningCount"] == "1"
    (tmp_path / "go").touch()
    hydractl("job", "wait", job)
    assert (tmp_path / "hung").read_text().split() == first_hogs

    hydractl("reservation", "cancel", 1)
    wait_for_lines(tmp_path / "hung", 5)
    running = listing("job", "info", hogs)["running"]
    assert sorted(task["attempt"] for task in running) == [1, 2, 2]


def test_only_a_task_that_ends_in_time_backfills(cluster, tmp_path):
    reserve("--cpus", 3, "--start", "+1h", "--end", "+2h")
    endless = hydractl("submit", *WHERE)
    assert "waiting for reservations" in endless.stderr
    too_long = submit(tmp_path, "--time-limit", "61m", *WHERE)
    reserved = submit(tmp_path, "--reservation", 1, *WHERE)
    hydractl("map", "--array", "1-6", "--time-limit", "50m", *WHERE)
    assert "--time-limit" in hydractl("job", "why", too_long).stdout
    assert listing("job", "info", reserved)["notice"] == "waiting for reservation 1 to begin"
    assert len(listing("job", "list", "--active")["jobs"]) == 3
    hydractl("reservation", "cancel", 1)
    for job in (endless.stdout.strip(), too_long, reserved):
        hydractl("job", "wait", job)


def test_what_is_not_reserved_of_a_node_stays_in_use(lab, tmp_path):
    lab.add("only", {"proc/meminfo": "MemTotal: 8388608 kB\nMemAvailable: 8388608 kB\n"},
            "--cpus", "4")
    reserve("--cpus", 2, "--mem", "6G", "--start", "+1h", "--duration", "1h")
    hungry = submit(tmp_path, "--mem", "3G", *WHERE)
    hydractl("map", "--array", "1", "--mem", "2G", *WHERE)
    hogs = submit(tmp_path, "--array", "1-9", "--shell", HANG)
    wait_for_lines(tmp_path / "hung", 2)
    hydractl("map", "--array", "1", "--cpus", 2, "--mem", "8G", "--time-limit", "1m", *WHERE)
    assert listing("job", "info", hogs)["runningCount"] == "2"
    assert listing("job", "info", hungry)["finishedCount"] == "0"
    refused = hydractl("reserve", "--cpus", 1, "--mem", "3G", "--start", "+90m", "--duration", "1h",
                       expect=1)
    assert "with 3G of memory each" in refused.stderr


def test_a_full_reservations_queue_keeps_nobody_from_the_rest_of_the_node(lab, tmp_path):
    lab.add("only", {}, "--cpus", "3")
    full, idle = (reserve("--cpus", 1, "--duration", "1h") for _ in range(2))
    submit(tmp_path, "--reservation", full, "--shell", HANG)
    wait_for_lines(tmp_path / "hung", 1)
    submit(tmp_path, "--reservation", full, "--shell", HANG)
    submit(tmp_path, "--shell", HANG)
    submit(tmp_path, "--reservation", idle, "--shell", HANG)
    wait_for_lines(tmp_path / "hung", 3)


def test_a_job_that_cannot_backfill_does_not_hold_up_one_that_can(lab, tmp_path):
    lab.add("only", {}, "--cpus", "2")
    reserve("--cpus", 1, "--start", "+1h", "--duration", "1h")
    submit(tmp_path, "--shell", HANG)
    wait_for_lines(tmp_path / "hung", 1)
    submit(tmp_path, "--shell", HANG)
    submit(tmp_path, "--time-limit", "10m", "--shell", HANG)
    wait_for_lines(tmp_path / "hung", 2)


def test_narrow_tasks_do_not_starve_a_wide_one_beside_an_idle_reservation(lab, tmp_path):
    lab.add("only", {}, "--cpus", "4")
    reserve("--cpus", 2, "--duration", "1h")
    submit(tmp_path, "--array", "1-9", "--shell", HANG)
    narrow = wait_for_lines(tmp_path / "hung", 2)
    wide = submit(tmp_path, "--cpus", 2, "--priority", 1, *WHERE)
    os.kill(int(narrow[0]), signal.SIGTERM)
    wait_for(lambda: listing("job", "info", 1)["finishedCount"] == "1", "a task to end")
    os.kill(int(narrow[1]), signal.SIGTERM)
    wait_for(lambda: listing("job", "info", wide)["finishedCount"] == "1", "the wide task")


def test_reserved_memory_is_taken_back_from_another_reservations_task(lab, tmp_path):
    lab.add("only", {"proc/meminfo": "MemTotal: 8388608 kB\nMemAvailable: 8388608 kB\n"},
            "--cpus", "4")
    borrower = reserve("--cpus", 1, "--duration", "1h")
    submit(tmp_path, "--reservation", borrower, "--mem", "4G", "--shell", HANG)
    task = int(wait_for_lines(tmp_path / "hung", 1)[0])
    owner = reserve("--cpus", 1, "--mem", "6G", "--duration", "1h")
    job = submit(tmp_path, "--reservation", owner, "--mem", "6G", *WHERE)
    wait_for(lambda: listing("job", "info", job)["finishedCount"] == "1", "the reserved task")
    wait_until_gone([task])
    hydractl("reservation", "cancel", owner)
    wait_for_lines(tmp_path / "hung", 2)
    made = hydractl("reserve", "--cpus", 1, "--mem", "6G", "--duration", "1h", "--json")
    assert "already running" in made.stdout


def test_a_reservation_ends_by_itself_and_its_tasks_run_on(cluster, tmp_path):
    reserve("--cpus", 3, "--start", "+1h", "--duration", "1h")
    reserve("--cpus", 1, "--duration", "50m")
    job = submit(tmp_path, "--reservation", 2, "--shell", HANG)
    task = int(wait_for_lines(tmp_path / "hung", 1)[0])
    hydractl("reservation", "cancel", 2)
    reserve("--cpus", 1, "--duration", "4s")
    wait_for(lambda: len(reservations()) == 1, "the short one to end")
    assert listing("job", "info", job)["running"][0]["attempt"] == 1
    assert "has ended" in hydractl("submit", "--reservation", 3, *WHERE, expect=1).stderr
    hydractl("job", "cancel", job)
    wait_until_gone([task])


def test_overlaps_conflict_and_outlast_the_manager(cluster):
    reserve("--cpus", 2, "--start", f"{DAY}T09:00Z", "--end", f"{DAY}T11:00+01:00")
    refused = hydractl("reserve", "--cpus", 2, "--start", f"{DAY}T09:59Z", "--duration", "1h",
                       expect=1)
    assert "only 1 of the 2 CPUs" in refused.stderr and "reservation 1" in refused.stderr
    reserve("--cpus", 3, "--start", f"{DAY}T10:00Z", "--duration", "1h")
    nine_ms = int(datetime.fromisoformat(f"{DAY}T09:00Z").timestamp() * 1000)
    request = {"requestId": "once",
               "reservation": {"cpus": 1, "startMs": nine_ms, "endMs": nine_ms + 3_600_000}}
    assert [call("Reservations/Reserve", request)[0]["id"] for _ in range(2)] == ["3", "3"]
    before = [(each["id"], nodes_of(each)) for each in reservations()]
    cluster.kill("manager")
    hydractl("up", "--nodes", "3", "--cpus", "1")
    assert [(each["id"], nodes_of(each)) for each in reservations()] == before
    hydractl("reserve", "--cpus", 1, "--start", f"{DAY}T09:30Z", "--duration", "1m", expect=1)


def test_a_reservation_moves_off_a_node_that_is_down(cluster):
    reserve("--cpus", 1, "--duration", "1h")
    lost, = nodes_of(reservations()[0])
    cluster.kill(lost)
    assert hydractl("map", "--array", "1", "--reservation", 1, *WHERE).stdout.split() != [lost]
    assert nodes_of(reservations()[0]) != [lost]


def test_limits_bind_users_and_each_has_only_their_own(cluster):
    ada, bob = as_user(cluster, "ada"), as_user(cluster, "bob")

    def refusal(*words):
        return hydractl(*ada, "reserve", *words, expect=1).stderr

    assert "50% of the cluster" in refusal("--cpus", 3, "--duration", "1h")
    assert "at most 24 hours" in refusal("--cpus", 1, "--duration", "25h")
    assert "at most 336 hours from now" in refusal("--cpus", 1, "--start", "+15d", "--end", "+361h")
    assert "has passed" in refusal("--cpus", 1, "--start=-1h", "--duration", "2h")
    hydractl(*ada, "reserve", "--cpus", 2, "--duration", "1h", "--name", "thesis")
    assert "would make 3" in refusal("--cpus", 1, "--duration", "1h")
    hydractl("reservation", "limits", "--percent", 100, "--per-user", 1)
    assert "at most 1 reservations" in refusal("--cpus", 1, "--duration", "1h")

    assert reservations(*ada)[0]["name"] == "thesis"
    assert not any(reservations(*bob)[0].get(field) for field in ("name", "user"))
    assert "no reservation 1" in hydractl(*bob, "reservation", "cancel", 1, expect=1).stderr
    assert "no reservation 1" in hydractl(*bob, "submit", "--reservation", 1, *WHERE,
                                          expect=1).stderr
    hydractl(*ada, "reservation", "cancel", 1)
    assert not reservations()

    assert "only an administrator" in refusal("--cpus", 1, "--duration", "1h", "--user", "bob")
    hydractl("reserve", "--cpus", 3, "--duration", "48h", "--user", "bob")
    assert reservations(*bob)[0]["user"] == "bob"
    hydractl(*bob, "map", "--array", "1", "--reservation", 2, *WHERE)


def test_projects_get_cpus_by_their_fair_shares_whatever_users_prefer(lab):
    ada, bob = as_user(lab, "ada"), as_user(lab, "bob")
    jobs = []
    for user, name, share, priority in [(ada, "ada", 1, 1000), (bob, "bob", 3, -1000)]:
        call("People/SaveProject", {"name": name, "owner": name, "fairShare": share, "isNew": True})
        jobs.append(hydractl(*user, "submit", "--array", "1-99", "--priority", priority, "--",
                             "sleep", "600").stdout.strip())
    lab.add("only", {}, "--cpus", "8")

    def running():
        return [int(listing("job", "info", job)["runningCount"]) for job in jobs]

    wait_for(lambda: sum(running()) == 8, "every CPU to be busy")
    assert running() == [2, 6]


def test_a_length_needs_its_unit(cluster):
    assert "2h" in hydractl("reserve", "--cpus", 1, "--duration", 2, expect=2).stderr
    assert "14d" in hydractl("reservation", "limits", "--ahead", 14, expect=2).stderr
    assert listing("reservation", "list")["reservations"] == []
    assert listing("reservation", "limits", "--percent", "25%")["mostCpuPercent"] == "25"


def test_a_reservation_does_not_open_an_exclusive_class(cluster):
    hydractl("class", "add", "long", "--mandatory", "time-limit=1h-", "-w", "node1", "--exclusive")
    reserve("--cpus", 1, "--duration", "2h", "-w", "node1")
    assert "kept for class long" in hydractl("submit", "--reservation", 1, *WHERE).stderr
    assert hydractl("map", "--array", "1", "--reservation", 1, "--time-limit", "1h",
                    *WHERE).stdout == "node1\n"
