"""The detect sample, on PoCL."""

import csv
import re
import struct

import pytest

from support import BIN, CHECKOUT, program, run

DETECT = "samples/detect/detect"
FRAMES = 12
SLOW_SECONDS = 300

# The six levels have 55x23, 47x18, 41x15, 35x11, 30x9 and 26x6 windows.
WINDOWS_IN_A_FRAME = 1265 + 846 + 615 + 385 + 270 + 156


def boxes_in(directory):
    with (directory / "boxes.csv").open(newline="") as table:
        rows = list(csv.DictReader(table))
    return [float(row.pop("score")) for row in rows], rows


def test_the_kernels_match_the_scalar_reference_and_find_the_figures(pocl, tmp_path, spawn,
                                                                     monkeypatch):
    monkeypatch.setenv("HYDRA_BIN", str(BIN))
    frames = ["--frames", str(FRAMES)]
    serial = spawn([program(DETECT), *frames, "--serial", "--output", tmp_path / "serial"])
    result = run([CHECKOUT / "samples/run", "detect", *frames, "--check"], cwd=tmp_path,
                 timeout=SLOW_SECONDS)
    assert "generated scenes" in result.stderr

    checked = re.search(r"Checked (\d+) windows: no score is more than (\S+) from", result.stdout)
    assert int(checked[1]) == FRAMES * WINDOWS_IN_A_FRAME and float(checked[2]) < 1e-4
    shares = re.findall(r"^node\d+ \(.+\): (\d+) frames", result.stdout, re.M)
    assert sum(map(int, shares)) == FRAMES

    scores, boxes = boxes_in(tmp_path / "detect-output")
    hits = sum(box["is_figure"] == "1" for box in boxes)
    assert hits >= 0.9 * 3 * FRAMES and len(boxes) - hits <= 2
    assert f"Found {hits} of {3 * FRAMES} figures" in result.stdout

    assert serial.wait(SLOW_SECONDS) == 0
    serial_scores, serial_boxes = boxes_in(tmp_path / "serial")
    assert boxes == serial_boxes and scores == pytest.approx(serial_scores, abs=0.002)
    for number in range(FRAMES):
        picture = (tmp_path / f"detect-output/frame-{number:04}.png").read_bytes()
        assert picture[:4] == b"\x89PNG" and struct.unpack(">II", picture[16:24]) == (480, 272)
        assert picture == (tmp_path / f"serial/frame-{number:04}.png").read_bytes()


def test_wrong_usage_and_a_bad_directory_are_explained(tmp_path):
    assert "cpu, gpu or any" in run([program(DETECT), "--device", "tpu"], expect=2).stderr
    assert "1 to 10000" in run([program(DETECT), "--frames", "0"], expect=2).stderr
    (tmp_path / "file").touch()
    blocked = tmp_path / "file" / "under"
    assert "choose another --output" in run([program(DETECT), "--output", blocked], expect=1).stderr


def test_a_shorter_run_leaves_no_frames_of_an_earlier_one(tmp_path):
    output = tmp_path / "runs" / "first"
    for frames in "3", "1":
        run([program(DETECT), "--serial", "--frames", frames, "--output", output],
            timeout=SLOW_SECONDS)
    assert sorted(file.name for file in output.iterdir()) == ["boxes.csv", "frame-0000.png"]
