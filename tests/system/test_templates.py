"""What `hydractl unit new` writes works as it says, with nothing but an installed Hydra."""

import math
import os
import re
import zipfile

import pytest

from clusters import hydractl
from support import run


@pytest.fixture
def shell(prefix, tmp_path):
    """Runs a command line beside a one-node cluster. pkg-config does not search the prefix."""
    environment = {"PATH": f"{prefix}/bin:/usr/bin:/bin", "HOME": str(tmp_path),
                   "HYDRA_HOME": os.environ["HYDRA_HOME"], "PIP_NO_INDEX": "1"}

    def run_line(line, **options):
        return run(["sh", "-c", line], cwd=tmp_path, env=environment, **options)

    try:
        # The node's PATH does not lead to the prefix either.
        run([prefix / "bin/hydractl", "up", "--nodes", "1", "--cpus", "2"],
            env={**environment, "PATH": "/usr/bin:/bin"})
        yield run_line
    finally:
        run_line("hydractl down")


def write_template(shell, kind):
    """Returns the command that it says to run."""
    return re.search("to run it: (.*)", shell(f"hydractl unit new {kind}").stderr)[1]


def test_the_map_template_counts_primes(shell):
    result = shell(write_template(shell, "map"))
    assert result.stderr == ""
    output = result.stdout.splitlines()
    assert (output[0], output[9]) == ("9592 primes up to 100000", "78498 primes up to 1000000")


def test_the_pipe_template_measures_its_filter(shell):
    result = shell(write_template(shell, "pipe"))
    assert result.stderr == ""
    peaks = [float(line.split()[-1]) for line in result.stdout.splitlines()]
    # The mean of 256 samples in 4,096 passes this much of a tone.
    angles = [math.pi * cycles / 16 for cycles in range(1, 17)]
    assert peaks == pytest.approx([1] + [math.sin(angle) / angle for angle in angles], abs=0.001)


def write_wheel(directory):
    name = directory / "answer-1-py3-none-any.whl"
    with zipfile.ZipFile(name, "w") as wheel:
        wheel.writestr("answer.py", "VALUE = 42\n")
        wheel.writestr("answer-1.dist-info/METADATA",
                       "Metadata-Version: 2.1\nName: answer\nVersion: 1\n")
        wheel.writestr("answer-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr("answer-1.dist-info/RECORD", "")
    return name.name


def test_the_python_template_keeps_its_environment_until_the_requirements_change(shell, tmp_path):
    command = write_template(shell, "python")
    assert shell(command).stdout.splitlines()[-1] == "5 squared is 25"
    [made] = tmp_path.glob("home/**/venv-*/pyvenv.cfg")
    (made.parent / "mark").touch()

    unit = tmp_path / "python"
    (unit / "task.py").write_text("import os, sys\nprint(os.path.exists(sys.prefix + '/mark'))\n")
    assert shell(command).stdout == "True\n" * 5

    (unit / "requirements.txt").write_text(f"./{write_wheel(unit)}\n")
    (unit / "task.py").write_text("import answer\nprint(answer.VALUE)\n")
    assert shell(command).stdout == "42\n" * 5


def test_a_machine_without_hydras_libraries_is_told_so(tmp_path):
    hydractl("unit", "new", "map", tmp_path)
    (tmp_path / "empty").mkdir()
    (tmp_path / "empty/libprotobuf-c.pc").write_text("Name: c\nDescription: c\nVersion: 1\n")
    environment = {"PATH": "/usr/bin:/bin", "PKG_CONFIG_LIBDIR": str(tmp_path / "empty"),
                   "HYDRA_PREFIX": str(tmp_path)}
    error = run([tmp_path / "deploy.sh"], env=environment, expect=1).stderr
    assert "Hydra's libraries are not installed on this machine" in error


def test_no_file_is_replaced(tmp_path):
    (tmp_path / "worker.c").write_text("mine")
    assert "worker.c exists already" in hydractl("unit", "new", "pipe", tmp_path, expect=1).stderr
    assert os.listdir(tmp_path) == ["worker.c"] and (tmp_path / "worker.c").read_text() == "mine"
    assert "choose map, pipe or python" in hydractl("unit", "new", "rust", expect=2).stderr
