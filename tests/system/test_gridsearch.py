"""The grid search sample."""

import csv
import math
import subprocess
import xml.etree.ElementTree as ElementTree

import pytest

from clusters import listing
from support import DEADLINE_SECONDS, program, run, wait_for

GRIDSEARCH = "samples/gridsearch/gridsearch"
ONE_CELL = ["--log2c", "0", "--log2g", "0", "--folds", "2"]
TIDY = "1 1:1 3:0.25\n-1 2:-1\n1 1:1.5\n-1\n"


def scores(directory):
    with open(directory / "accuracy.csv") as file:
        return {(float(cost), float(gamma)): float(score)
                for cost, gamma, score in list(csv.reader(file))[1:]}


@pytest.fixture
def search(tmp_path):
    """Searches serially in the text, and leaves the results in tmp_path."""
    return lambda text, *flags, **options: run(
        [program(GRIDSEARCH), "--serial", "--output", tmp_path, *flags, "-"], input=text, **options)


def test_the_clusters_accuracies_equal_a_serial_runs(cluster, spawn, tmp_path):
    command = [program(GRIDSEARCH), "--examples", "150", "--log2c", "-3,9,3", "--log2g", "-9,3,3"]
    serial = run([*command, "--serial", "--output", tmp_path / "serial"])
    client = spawn(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True)
    wait_for(lambda: listing("job", "list")["jobs"], "the job")
    cluster.kill("node2")
    assert client.communicate(timeout=DEADLINE_SECONDS)[0] == serial.stdout
    for name in "accuracy.csv", "folds.txt", "heat-map.svg":
        assert (tmp_path / "gridsearch-output" / name).read_bytes() == (
            tmp_path / "serial" / name).read_bytes()

    found = scores(tmp_path / "serial")
    assert len(found) == 25 and min(found.values()) < 70 and max(found.values()) > 80
    picture = ElementTree.parse(tmp_path / "serial/heat-map.svg")
    assert {f"{score:.1f}" for score in found.values()} <= set(picture.getroot().itertext())


def test_each_example_is_predicted_by_a_model_that_has_not_seen_it(search, tmp_path):
    # Two tight groups of ten, and one example of class 1 that is nearer to class 2's. With so large
    # a C, a model that had seen it would get it right; one that has not misses it: 20 of 21.
    text = "1 1:-1\n" * 10 + "2 1:1\n" * 10 + "1 1:1.5\n"
    result = search(text, "--log2c", "10", "--log2g", "0", "--folds", "5")
    assert scores(tmp_path) == {(10, 0): pytest.approx(100 * 20 / 21)}
    assert result.stdout == "Best accuracy: 95.24% at C = 1024, gamma = 1\n"
    folds = (tmp_path / "folds.txt").read_text().split()
    assert sorted(folds[10:20]) == sorted("12345" * 2)


def test_labels_with_fractions_are_a_regression(search, tmp_path):
    result = search("".join(f"{5 * math.sin(x / 10)} 1:{x / 10}\n" for x in range(60)),
                    "--log2c", "5", "--log2g", "0")
    assert "explained variance" in result.stdout and 99 < scores(tmp_path)[5, 0] < 100


def test_parts_share_the_trials(search):
    assert search(TIDY, "--log2c", "1,3", "--log2g", "0", "--folds", "3",
                  "--part", "2/2").stdout == "Did 4 of 9 trials\n"


@pytest.mark.parametrize("text", [
    TIDY.replace("\n", "\r\n"),
    TIDY.replace("\n", "\r"),
    "\ufeff# by a tool\n\n" + TIDY.replace(" ", " \t").rstrip(),
    "+1.0 qid:7 3:2.5e-1 1:1 # first\n -1 2:-1 \n1 1:1.5\n-1 \n",
])
def test_other_spellings_of_a_file_are_read_alike(search, tmp_path, text):
    search(text, *ONE_CELL)
    assert (tmp_path / "examples.txt").read_text() == TIDY


def test_scaling_keeps_zeros_and_signs(search, tmp_path):
    search("1 0:-200 5:0\n2 0:50 2000000000:3\n", "--scale", *ONE_CELL)
    assert (tmp_path / "examples.txt").read_text() == "1 0:-1 5:0\n2 0:0.25 2000000000:1\n"


@pytest.mark.parametrize("text, complaint", [
    ("1 1:1\r\n\r\ncat 1:2\r\n", '-:3: "cat" is not a label'),
    ("1,2 1:1\n", '-:1: "1,2" is not a label'),
    ("1 0.5 0.7\n", '"0.5" is not INDEX:VALUE'),
    ("1 1:0,5\n", '"1:0,5" needs a finite value'),
    ("1 1:nan\n", "needs a finite value"),
    ("1 -1:1\n", "needs an index from 0"),
    ("1 2:1 2:3\n", "the index 2 is there twice"),
    ("BZh\0", "is not plain text"),
    ("", "has no examples"),
    ("1 1:1\n1 1:2\n", "the same label"),
    ("1 1:1\n2 1:2\n", "2 examples cannot fill 5 folds"),
])
def test_a_mistake_in_the_file_is_named(search, text, complaint):
    assert complaint in search(text, expect=1).stderr


@pytest.mark.parametrize("flags", [["--log2c", "1,5,0"], ["--log2g", "1,"], ["--folds", "1"]])
def test_a_bad_flag_is_named(search, flags):
    assert f"{flags[0]} needs" in search(TIDY, *flags, expect=2).stderr


def test_a_count_of_examples_is_not_ignored_beside_a_file(search):
    assert "either it or a file" in search(TIDY, "--examples", "50", expect=2).stderr
