"""Finding devices and giving them to tasks, with PoCL and with stand-ins for the GPUs' drivers."""

import os
import secrets
import signal
import uuid
from pathlib import Path

import pytest

from clusters import NODE, Cluster, hydractl
from processes import process_status, wait_until_gone
from support import program, run, wait_for, wait_for_lines

SHOW_DEVICES = "tests/system/programs/show_devices"
VARIABLES = ('echo "$CUDA_VISIBLE_DEVICES/$ROCR_VISIBLE_DEVICES/$HIP_VISIBLE_DEVICES/'
             '$HYDRA_DEVICES"')
QUERY = "--query-gpu=index,uuid,pci.bus_id,memory.total,name --format=csv,noheader,nounits"


class Lab(Cluster):
    """A local cluster on made-up hardware. Its UUIDs are random, since locks are machine-wide."""

    def __init__(self, directory, monkeypatch):
        super().__init__()
        self.directory = directory
        self.setenv = monkeypatch.setenv
        for vendor in "CUDA", "ROCR", "HIP":
            monkeypatch.delenv(f"{vendor}_VISIBLE_DEVICES", raising=False)
        self.setenv("PATH", f"{directory}:{os.environ['PATH']}")
        self.set_nvidia_smi("exit 0")
        self.home.mkdir()

    def set_nvidia_smi(self, script):
        file = self.directory / "nvidia-smi"
        file.write_text(f"#!/bin/sh\n{script}\n")
        file.chmod(0o755)

    def use_stand_in_driver(self, **variables):
        self.setenv("OCL_ICD_VENDORS", program("tests/system/programs/stand_in_driver.so"))
        for name, value in variables.items():
            self.setenv(name, value)

    def add_nvidia_gpus(self, count):
        gpus = [f"GPU-{uuid.uuid4()}" for _ in range(count)]
        lines = "".join(f"{i}, {gpu}, 00000000:0{i + 1}:00.0, 8192, Stand-in {i}\n"
                        for i, gpu in enumerate(gpus))
        self.set_nvidia_smi(f'[ "$*" = "{QUERY}" ] && printf "{lines}"')
        self.use_stand_in_driver(STAND_IN_NVIDIA=",".join(gpus))
        return gpus

    def add_amd_gpus(self, count):
        gpus = [f"GPU-{secrets.token_hex(8)}" for _ in range(count)]
        (self.directory / "dev/dri").mkdir(parents=True)
        for i, gpu in enumerate(gpus):
            folder = self.directory / f"sys/class/kfd/kfd/topology/nodes/{i}"
            folder.mkdir(parents=True)
            (folder / "properties").write_text(
                f"simd_count 4\nlocation_id {(0xc0 + i) << 8}\ndrm_render_minor {128 + i}\n"
                f"unique_id {int(gpu[4:], 16)}\n")
            (self.directory / f"dev/dri/renderD{128 + i}").touch()
        self.use_stand_in_driver(STAND_IN_AMD=",".join(gpus))
        return gpus

    def up(self, nodes=1, **settings):
        settings["sensor_root"] = self.directory
        (self.home / "node.ini").write_text(
            "".join(f"{key} = {value}\n" for key, value in settings.items()))
        hydractl("up", "--nodes", nodes, "--cpus", 4)

    def devices(self, node="node1"):
        return wait_for(lambda: self.nodes().get(node, {}).get("report", {}).get("devices"),
                        f"{node}'s devices")

    def ids(self, node="node1"):
        return [device["id"] for device in self.devices(node)]

    def wait_for_log(self, text, node="node1"):
        wait_for(lambda: text in self.log(node), f"{node} to say {text}")


@pytest.fixture
def lab(tmp_path, monkeypatch):
    made = Lab(tmp_path, monkeypatch)
    yield made
    made.close()


def task(script, *flags, count=1, **options):
    return hydractl("map", *flags, "--shell", f"{script} && : {{}}", input="x\n" * count, **options)


def meet(directory, count):
    """A script that ends only when `count` tasks are in it at once."""
    file = directory / "met"
    return f'echo >>{file} && until [ "$(wc -l <{file})" -ge {count} ]; do sleep 0.02; done'


def probes_of(parent):
    """Its children, but for supervisors."""
    statuses = {pid: process_status(pid) for pid in os.listdir("/proc") if pid.isdigit()}
    return [int(pid) for pid, each in statuses.items()
            if each and int(each["PPid"]) == parent and each["Name"] != "hydra-slot"]


def test_tasks_at_once_get_different_pocl_devices_and_the_daemon_loads_no_driver(pocl, lab):
    lab.setenv("POCL_DEVICES", "pthread pthread")
    lab.up()
    devices = lab.devices()
    assert [(each["kind"], each["hasOpencl"]) for each in devices] == [("CPU", True)] * 2
    shown = task(f"{meet(lab.directory, 2)} && {program(SHOW_DEVICES)}", "--device", "any", count=2)
    assert sorted(shown.stdout.splitlines()) == [f"device {i} {devices[i]['name']}" for i in (0, 1)]
    assert "has no OpenCL device 1" in shown.stderr

    assert "given no OpenCL device" in task(program(SHOW_DEVICES), expect=1).stderr
    assert "does not list it" in task(program(SHOW_DEVICES), "--device", "cpu",
                                      "--env", "POCL_DEVICES=basic", expect=1).stderr
    assert "OpenCL" not in Path(f"/proc/{lab.pid('node1')}/maps").read_text()

    hydractl("down")
    lab.up()
    assert lab.devices() == devices


def test_a_task_sees_only_its_own_gpus_whatever_env_says(lab):
    gpus = lab.add_nvidia_gpus(3)
    lab.up()
    assert lab.devices() == [
        {"id": gpu, "kind": "GPU", "name": f"Stand-in {i}", "memoryBytes": str(8 << 30),
         "hasOpencl": True} for i, gpu in enumerate(gpus)]
    greedy = ["--env", "CUDA_VISIBLE_DEVICES=0,1,2", "--env", "ROCR_VISIBLE_DEVICES=0"]
    assert task(VARIABLES, *greedy).stdout == "///\n"
    assert task('echo "${CUDA_VISIBLE_DEVICES-unset}${ROCR_VISIBLE_DEVICES-unset}"').stdout == "\n"

    # Each GPU is its task's device 0.
    script = f"{meet(lab.directory, 3)} && {VARIABLES} && {program(SHOW_DEVICES)} | grep ^device"
    lines = task(script, "--gpus", 1, *greedy, count=3).stdout.splitlines()
    assert sorted(zip(lines[::2], lines[1::2])) == [
        (f"{gpu}///{gpu}", f"device 0 {gpu}") for gpu in sorted(gpus)]
    everything = ",".join(gpus)
    assert task(VARIABLES, "--gpus", 3).stdout == f"{everything}///{everything}\n"


def test_amds_gpus_are_named_to_rocm_and_found_again_by_address(lab):
    gpus = lab.add_amd_gpus(3)
    lab.setenv("ROCR_VISIBLE_DEVICES", "1,2")
    lab.up()
    assert lab.ids() == gpus[1:]
    both = ",".join(gpus[1:])
    lines = task(f"{VARIABLES} && {program(SHOW_DEVICES)} | grep ^device", "--gpus", 2).stdout
    assert lines.splitlines() == [
        f"/{both}/0,1/{both}", f"device 0 {gpus[1]}", f"device 1 {gpus[2]}"]


@pytest.mark.parametrize("by", ["index", "uuid"])
def test_the_nodes_own_restriction_holds_and_exec_sees_it(lab, by):
    gpus = lab.add_nvidia_gpus(3)
    restriction = "2" if by == "index" else gpus[2]
    lab.setenv("CUDA_VISIBLE_DEVICES", restriction)
    lab.up()
    assert lab.ids() == [gpus[2]]
    assert task(VARIABLES, "--gpus", 1).stdout == f"{gpus[2]}///{gpus[2]}\n"
    assert hydractl("exec", "-aN", "--", "sh", "-c", VARIABLES).stdout == f"{restriction}///\n"


def test_an_empty_restriction_hides_every_gpu(lab):
    lab.add_nvidia_gpus(2)
    lab.setenv("CUDA_VISIBLE_DEVICES", "")
    lab.up(devices="gpu")
    lab.wait_for_log('none of the 0 devices here matches "devices = gpu"')


def test_a_gpu_waits_for_the_last_process_of_a_cancelled_task(lab):
    lab.add_nvidia_gpus(1)
    lab.up()
    pids = lab.directory / "pids"
    first = hydractl("submit", "--gpus", 1, "--shell",
                     f"trap '' TERM; echo $$ $PPID >{pids}; exec sleep 600").stdout.strip()
    holder, supervisor = map(int, wait_for_lines(pids, 1)[0].split())
    os.kill(supervisor, signal.SIGSTOP)  # so the task outlives its cancel for as long as we like
    try:
        hydractl("job", "cancel", first)
        second = hydractl("submit", "--gpus", 1, "--shell", f"! kill -0 {holder}").stdout.strip()
        wait_for(lambda: "Running" in hydractl("job", "info", second).stdout, "its placement")
        task("true")  # placed after it, so the node has both by now
    finally:
        os.kill(supervisor, signal.SIGCONT)
    hydractl("job", "wait", second)


def test_nodes_on_one_machine_never_offer_the_same_gpu(lab, spawn):
    gpus = lab.add_nvidia_gpus(3)
    lab.up(nodes=2)
    assert (lab.ids("node1"), lab.ids("node2")) == ([gpus[0], gpus[2]], [gpus[1]])

    token, _ = lab.token_file("node")
    with (lab.home / "extra.log").open("w") as log:
        spawn([program(NODE), "--name", "extra", "--token-file", token, "--cpus", "1",
               "--devices", f"cpu,{gpus[1][:12]}"], stderr=log)
    lab.wait_for_log(f"leaving device {gpus[1]} to another node", "extra")

    # A killed node's GPU is taken only when its tasks have ended.
    pids = lab.directory / "pids"
    job = hydractl("submit", "--gpus", 1, "--nodes", "node2", "--shell",
                   f"trap '' TERM; echo $$ >{pids}; exec sleep 600").stdout.strip()
    holder = int(wait_for_lines(pids, 1)[0])
    lab.kill("node2")
    hydractl("job", "cancel", job)
    assert lab.ids("extra") == [gpus[1]]
    assert process_status(holder) is None


def test_a_hanging_driver_delays_no_task_and_ends_with_the_node(lab):
    lab.use_stand_in_driver(STAND_IN_FAULT="hang")
    lab.set_nvidia_smi("exec sleep 3600")
    lab.up(device_timeout=3600)
    probes = probes_of(lab.pid("node1"))
    assert len(probes) >= 2
    assert task("echo ran").stdout == "ran\n"
    lab.kill("node1")
    wait_until_gone(probes)


def test_sources_that_hang_are_given_up_and_reaped(lab):
    lab.use_stand_in_driver(STAND_IN_FAULT="hang")
    lab.set_nvidia_smi("sleep 3600; sleep 3600")
    lab.up(device_timeout=0.2)
    lab.wait_for_log("of OpenCL, which did not answer within 0.2 s")
    lab.wait_for_log("of nvidia-smi, which did not answer within 0.2 s")
    wait_for(lambda: not probes_of(lab.pid("node1")), "the probes to be reaped")


def test_a_crashing_driver_costs_only_opencl(lab):
    gpus = lab.add_nvidia_gpus(1)
    lab.use_stand_in_driver(STAND_IN_FAULT="crash")
    lab.up()
    assert [(each["id"], each["hasOpencl"]) for each in lab.devices()] == [(gpus[0], False)]
    assert "of OpenCL, which crashed" in lab.log("node1")


def test_opencl_alone_names_a_gpu_when_nvidia_smi_fails(lab):
    gpus = lab.add_nvidia_gpus(1)
    lab.set_nvidia_smi("echo 'Failed to initialize NVML'; exit 18")
    lab.up()
    assert task(VARIABLES, "--gpus", 1).stdout == f"{gpus[0]}///{gpus[0]}\n"
    assert "exited with status 18: Failed to initialize NVML" in lab.log("node1")


def test_a_node_needs_no_libopencl(lab):
    gpus = lab.add_nvidia_gpus(1)
    (lab.directory / "libOpenCL.so.1").write_text("found first, and cannot be loaded")
    lab.setenv("LD_LIBRARY_PATH", str(lab.directory))
    lab.up()
    assert [(each["id"], each["hasOpencl"]) for each in lab.devices()] == [(gpus[0], False)]


def test_devices_none_asks_no_driver(lab):
    lab.use_stand_in_driver(STAND_IN_FAULT="hang")
    lab.up(devices="none", device_timeout=3600)
    wait_for(lambda: not probes_of(lab.pid("node1")), "it to have no probe")


@pytest.mark.parametrize("flag, value, advice", [
    ("--devices", "0,1", "a list of kinds"),
    ("--gpu-share", "3/2", "K from 1 to N"),
    ("--device-timeout", "nan", "seconds"),
    ("--memory-limits", "cgroup", "auto or polling"),
])
def test_a_bad_setting_says_what_it_needs(flag, value, advice):
    message = run([program(NODE), flag, value], expect=2).stderr
    assert flag in message and advice in message
