"""The durable queue: trivial tasks beside xargs and GNU parallel, and a very long array."""

import shlex
import time
from collections.abc import Callable, Iterator

from ..runner.processes import Command, run
from ..runner.sampling import Figures
from ..runner.table import Row
from .cluster import Bench, Home, cluster, timed

TRUE = "/bin/true"
TASKS = 5000
PARALLEL_TASKS = 500
SANDBOXED_TASKS = 1000
BUBBLEWRAP = ("bwrap --unshare-pid --unshare-ipc --unshare-net --cap-drop ALL --ro-bind /usr /usr "
              "--symlink usr/bin /bin --symlink usr/lib /lib --symlink usr/lib64 /lib64 "
              "--proc /proc --dev /dev").split()
LONG_ARRAY = 1_000_000
SHORT_ARRAY = 10_000
WINDOW_SECONDS = 1.5
MIB = 1024 * 1024


def _line_rate(count: int, command: Command) -> Callable[[], Figures]:
    pipeline = f"seq {count} | {shlex.join(map(str, command))}"
    return lambda: {"rate": count / timed(["sh", "-c", pipeline])}


def trivial_tasks(bench: Bench) -> Iterator[Row]:
    count = bench.scaled(TASKS)
    parallel = ["env", f"PARALLEL_HOME={bench.scratch}", "parallel", "--plain", "-j", bench.cores]
    with cluster(bench) as started:
        hydra, xargs, gnu = bench.sample(
            _line_rate(count, started.home.hydractl("map", "--", TRUE)),
            _line_rate(count, ["xargs", "-P", bench.cores, "-n", 1, TRUE]),
            _line_rate(bench.scaled(PARALLEL_TASKS), [*parallel, TRUE]))
        node_mib = started.node.memory_bytes("RssAnon") / MIB
    measure = f"`{TRUE}` through `map`"
    rate = hydra.median("rate")
    yield Row(measure, bench.cores, "tasks/s", rate, hydra.against("`xargs -P`", xargs, "rate"),
              least_ratio=0.8)
    yield Row(measure, bench.cores, "tasks/s", rate, hydra.against("GNU parallel", gnu, "rate"))
    yield Row("The node's RssAnon, idle after those", bench.cores, "MiB", node_mib, under=5)


def sandboxed_tasks(bench: Bench) -> Iterator[Row]:
    count = bench.scaled(SANDBOXED_TASKS)
    with cluster(bench) as started:
        home = started.home
        token = home.directory / "user.token"
        token.write_text(run(home.hydractl("token", "--role", "user", "--name", "ada")))
        hydra, xargs = bench.sample(
            _line_rate(count, home.hydractl("--token-file", token, "map", "--", TRUE)),
            _line_rate(count, ["xargs", "-P", bench.cores, "-n", 1, *BUBBLEWRAP, TRUE]))
    yield Row(f"`{TRUE}` through `map`, in a sandbox", bench.cores, "tasks/s",
              hydra.median("rate"), hydra.against("`xargs -P` with `bwrap`", xargs, "rate"))


def _run_array(home: Home, size: int, seconds: float) -> Figures:
    """Runs an array for a while, and then cancels it. Its rate is by the manager's own times."""
    start = time.monotonic()
    job = run(home.hydractl("submit", "--array", f"1-{size}", "--", TRUE)).strip()
    accepted_ms = 1000 * (time.monotonic() - start)
    time.sleep(seconds)
    ended = home.call("Computation/CancelJob", jobId=job)
    lasted_seconds = max(1, int(ended["endedMs"]) - int(ended["createdMs"])) / 1000
    return {"ms": accepted_ms, "rate": int(ended.get("finishedCount", 0)) / lasted_seconds}


def long_array(bench: Bench) -> Iterator[Row]:
    seconds = WINDOW_SECONDS * bench.scale
    with cluster(bench) as started:
        long, short = bench.sample(lambda: _run_array(started.home, LONG_ARRAY, seconds),
                                   lambda: _run_array(started.home, SHORT_ARRAY, seconds))
        manager_mib = started.manager.memory_bytes("VmHWM") / MIB
    yield Row(f"`submit` of {LONG_ARRAY:,} tasks", bench.cores, "ms", long.median("ms"),
              under=1000)
    yield Row("The manager's peak memory with them", bench.cores, "MiB", manager_mib, under=200)
    yield Row("Their dispatch", bench.cores, "tasks/s", long.median("rate"),
              long.against(f"a queue of {SHORT_ARRAY:,}", short, "rate"), least_ratio=0.9)
