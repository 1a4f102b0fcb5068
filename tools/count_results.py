"""Adds up the test cases of tools/test's stages, and fails unless they all passed.

Each argument is STATUS:REPORT: a stage's exit status, and the path of Bazel's build events (.json),
of pytest's JUnit report (.xml), of what tools/fuzz printed (.txt), or nothing.
"""

import json
import re
import sys
from collections import Counter
from pathlib import Path
from urllib.parse import unquote, urlparse
from xml.etree import ElementTree

CMOCKA_CASE = re.compile(r"^\[ RUN      \] .*?^\[ +(OK|FAILED|SKIPPED) +\] ", re.M | re.S)
CMOCKA_OUTCOMES = {"OK": "passed", "FAILED": "failed", "SKIPPED": "skipped"}
FUZZ_TARGET = re.compile(r"^\w+: (passed|failed): ", re.M)


def count_program(log: str, succeeded: bool) -> Counter[str]:
    """A program that is not CMocka's is one case, and so is a crash or a leak outside any case."""
    counts = Counter(CMOCKA_OUTCOMES[outcome] for outcome in CMOCKA_CASE.findall(log))
    if not succeeded and not counts["failed"]:
        counts["failed"] = 1
    return counts or Counter(passed=1)


def count_bazel(report: Path) -> Counter[str]:
    counts: Counter[str] = Counter()
    for line in report.read_text().splitlines():
        result = json.loads(line).get("testResult")
        if result:
            logs = [Path(unquote(urlparse(output["uri"]).path))
                    for output in result.get("testActionOutput", [])
                    if output["name"] == "test.log"]
            log = logs[0].read_text(errors="replace") if logs else ""
            counts += count_program(log, result.get("status") == "PASSED")
    return counts


def count_pytest(report: Path) -> Counter[str]:
    counts: Counter[str] = Counter()
    for case in ElementTree.parse(report).iter("testcase"):
        marks = {child.tag for child in case}
        if marks & {"failure", "error"}:
            counts["failed"] += 1
        else:
            counts["skipped" if "skipped" in marks else "passed"] += 1
    return counts


def count_fuzz(report: Path) -> Counter[str]:
    return Counter(FUZZ_TARGET.findall(report.read_text()))


COUNTERS = {".json": count_bazel, ".xml": count_pytest, ".txt": count_fuzz}


def count_stage(status: str, report: Path) -> Counter[str]:
    """A stage that failed with no failed case, as when something does not build, counts as one."""
    counts: Counter[str] = Counter()
    if report.is_file():
        counts = COUNTERS[report.suffix](report)
    if status != "0" and not counts["failed"]:
        counts["failed"] = 1
    return counts


def main() -> int:
    total: Counter[str] = Counter()
    for stage in sys.argv[1:]:
        status, _, report = stage.partition(":")
        total += count_stage(status, Path(report))
    print(f"{total['passed']} passed, {total['failed']} failed, {total['skipped']} skipped")
    return 1 if total["failed"] or total["skipped"] else 0


if __name__ == "__main__":
    sys.exit(main())
