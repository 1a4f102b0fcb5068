"""The render sample: its frames, its animation, and a node that is killed while it draws."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
from PIL import Image, ImageChops, ImageStat

from clusters import hydractl
from support import BIN, CHECKOUT, DEADLINE_SECONDS, program, run, wait_for

RENDER = "samples/render/render"
SIZE = 64
SMALL = ["--size", str(SIZE), "--detail", "1"]
FRAMES = 360


def contents(directory):
    return {file.name: file.read_bytes() for file in directory.iterdir()}


def frames_in(directory):
    return sorted(directory.glob("frame-*.png"))


def difference(one, other):
    """The mean over all pixels and channels, from 0 to 255."""
    return sum(ImageStat.Stat(ImageChops.difference(one, other.convert("RGB"))).mean) / 3


@pytest.fixture(scope="module")
def serial(tmp_path_factory):
    directory = tmp_path_factory.mktemp("serial")
    run([program(RENDER), "--serial", *SMALL, "--output", directory])
    return directory


def test_the_animation_shows_a_head_that_turns_smoothly(serial):
    frames = [Image.open(file).copy() for file in frames_in(serial)]
    assert [frame.size for frame in frames] == [(SIZE, SIZE)] * FRAMES
    animation = Image.open(serial / "animation.webp")
    assert (animation.n_frames, animation.info["loop"]) == (FRAMES, 0)
    for number, frame in enumerate(frames):
        animation.seek(number)
        assert difference(frame, animation) < 4
        step = difference(frame, frames[number - 1])
        assert 0 < step < difference(frame, frames[number - 90]) / 2
        assert frame.getpixel((SIZE // 2, SIZE // 2))[0] > 2 * frame.getpixel((0, 0))[0]


def test_frames_equal_a_serial_runs_when_a_node_is_killed(serial, cluster, spawn, tmp_path):
    output = tmp_path / "output"

    def stop_node_mid_run():
        client = spawn([program(RENDER), *SMALL, "--output", output], stdout=subprocess.DEVNULL)
        wait_for(lambda: frames_in(output), "the first frame")
        os.kill(cluster.pid("node1"), signal.SIGSTOP)
        if len(frames_in(output)) < FRAMES // 2:
            return client
        os.kill(cluster.pid("node1"), signal.SIGCONT)
        assert client.wait(DEADLINE_SECONDS) == 0
        for file in frames_in(output):
            file.unlink()

    hydractl("drain", "node[2-3]")
    client = wait_for(stop_node_mid_run, "a run that is caught half done")
    cluster.kill("node1")
    assert (output / "index.html").exists()
    hydractl("resume", "node[2-3]")
    assert client.wait(DEADLINE_SECONDS) == 0
    assert contents(output) == contents(serial)


def test_one_command_runs_it_and_replaces_an_earlier_film(serial, tmp_path):
    output = tmp_path / "render-output"
    run([program(RENDER), "--serial", *SMALL, "--frames", "3"], cwd=tmp_path)
    (output / "notes").write_text("mine")
    result = run([CHECKOUT / "samples/run", "render", *SMALL, "--part", "8/180"], cwd=tmp_path,
                 env={**os.environ, "HYDRA_BIN": str(BIN)})
    assert result.stdout == "render-output/animation.webp\n"
    assert [file.name for file in frames_in(output)] == ["frame-0007.png", "frame-0187.png"]
    for file in frames_in(output):
        assert file.read_bytes() == (serial / file.name).read_bytes()
    assert (output / "notes").exists()
    assert not Path(result.stderr.split("HYDRA_HOME=")[1].split("\n")[0]).exists()


@pytest.mark.parametrize("words, status, message", [
    (["--size", "15"], 2, "--size must be a number from 16 to 2048"),
    (["--frames", "1x"], 2, "--frames must be a number from 1 to 3600"),
    (["--part", "3/2"], 2, "the K of --part K/N must be a number from 1 to 2"),
    (["head.den"], 2, "it takes only options"),
    (["--volume", "missing"], 1, "cannot open the volume missing"),
    (["--volume", "index.html"], 1, "it is no .den file"),
    (["--volume", "short.den"], 1, "it is shorter than its header says"),
    (["--volume", "short.den", "--detail", "4"], 1, "lower --detail"),
    (["--output", "."], 1, "has an index.html of its own"),
    (["--output", "index.html"], 1, "cannot use the directory index.html"),
])
def test_bad_input_is_explained(words, status, message, tmp_path):
    (tmp_path / "index.html").write_text("<p>mine" * 20)
    (tmp_path / "short.den").write_bytes(b"\0\1" + b"\1\0" * 30)
    assert message in run([program(RENDER), "--serial", *words], cwd=tmp_path, expect=status).stderr
    assert sorted(os.listdir(tmp_path)) == ["index.html", "short.den"]


def test_an_earlier_film_is_kept_when_there_is_no_cluster(tmp_path):
    output = tmp_path / "films" / "first"
    command = [program(RENDER), *SMALL, "--frames", "2", "--output", output]
    run([*command, "--serial"])
    earlier = contents(output)
    assert "hydractl up" in run(command, expect=1).stderr
    assert "animation.webp" in earlier and contents(output) == earlier


def test_a_bad_directory_ends_the_job_too(cluster, tmp_path):
    (tmp_path / "file").touch()
    result = run([program(RENDER), *SMALL, "--output", tmp_path / "file"], expect=1)
    assert "choose another --output" in result.stderr
    wait_for(lambda: "cancelled" in hydractl("job", "list").stdout, "the job's end")
