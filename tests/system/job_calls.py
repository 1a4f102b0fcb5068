"""Jobs that are submitted and read by calling the manager, without hydractl's job commands."""

import base64
import os

from clusters import call
from support import wait_for_lines

NOTE_START = "echo $HYDRA_TASK_ID $HYDRA_NODE $$ >>started; "


def until(file):
    return f"until [ -e {file} ]; do sleep 0.02; done; "


def encode(text):
    return base64.b64encode(os.fsencode(text)).decode()


def request_for(directory, script, count=1, process=(), **spec):
    process = {"arguments": [encode(word) for word in ("sh", "-c", script)],
               "directory": encode(directory), **dict(process)}
    return {"spec": {"process": process, "array": [{"first": 1, "last": count}], **spec}}


def submit(*arguments, **options):
    return call("Computation/SubmitJob", request_for(*arguments, **options))[0]["id"]


def job_now(job):
    return call("Computation/GetJob", {"jobId": job})[0]


def wait_for_end(job):
    return call("Computation/WaitJob", {"jobId": job})[-1]


def results(job):
    return call("Computation/ListResults", {"jobId": job})[0].get("results", [])


def output(job):
    events = call("Computation/WatchJob", {"jobId": job, "keepOrder": True})
    return b"".join(base64.b64decode(event.get("output", "")) for event in events)


def numbers(count):
    return "".join(f"{i}\n" for i in range(1, count + 1)).encode()


def starts(directory, count):
    return [line.split() for line in wait_for_lines(directory / "started", count)]
