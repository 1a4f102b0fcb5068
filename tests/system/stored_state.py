"""State directories as each release left them. tools/record-state runs this to add today's.

The keys and tokens in one belong to a cluster that lived for seconds on loopback.
"""

import hashlib
import json
import os
import re
import shutil
import subprocess
import tarfile
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from clusters import MANAGER, NODE, Cluster, hydractl, listing
from stand_in_images import stand_in_image
from support import program, run, stop, wait_for

RECORDS = Path(__file__).resolve().with_name("stored_states")
PASSWORD = "only for this recording"
UNIT_TEXT = "from the unit\n"

# What a later release must still say, when the node is up. It may add fields.
LISTINGS = ["user list", "group list", "project list", "token list", "cost list", "account list",
            "account ledger vision", "image list", "pool list", "reservation list", "class list",
            "settings", "sandbox", "site", "job list", "job info 1", "job info 2", "job info 3",
            "audit"]
TEXTS = ["authority", "export ledger", "job cat 1", "job cat 1 --errors", "job cat 2",
         "detached output 1"]

# Sentences and paths that the manager makes up as it answers.
NOT_STORED = {"notice", "filter", "hook"}


@contextmanager
def daemon(path, *flags, **options):
    process = subprocess.Popen([program(path), *flags], stdin=subprocess.DEVNULL, **options)
    try:
        yield process
    finally:
        stop(process)


@contextmanager
def manager():
    """Sets HYDRA_MANAGER meanwhile, since stored tokens name a port that is no longer ours."""
    with tempfile.NamedTemporaryFile() as file, daemon(MANAGER, "--listen", "127.0.0.1:0",
                                                       stderr=file) as process:
        log = Path(file.name)
        wait_for(lambda: ", with its state" in log.read_text() or process.poll() is not None,
                 "the manager")
        assert process.poll() is None, log.read_text()
        with patch.dict(os.environ, HYDRA_MANAGER=re.search(r"listening on (\S+),",
                                                            log.read_text())[1]):
            wait_for(lambda: hydractl("status", expect=None).returncode == 0, "its token")
            yield


@contextmanager
def node(name, *flags):
    with daemon(NODE, "--name", name, "--cpus", "2", *flags):
        Cluster().wait_for_state(name, "UP")
        yield


def ask(question):
    """A long text is given as its hash."""
    if question in TEXTS:
        result = hydractl(*question.split())
        text = result.stderr if "--errors" in question else result.stdout
        return text if len(text) < 1000 else hashlib.sha256(text.encode()).hexdigest()
    return json.loads(hydractl(*question.split(), "--json").stdout, object_hook=lambda fields: {
        key: value for key, value in fields.items() if key not in NOT_STORED})


def add_people(home):
    hydractl("user", "add", "ada", "--full-name", "Ada", "--password", input=PASSWORD)
    for line in ["user add bo", "project add vision --owner ada --add bo",
                 "group add students --add bo --project vision", "cost set cheap --rate 0.5",
                 "account set vision --cost cheap", "account deposit vision 100 --note first"]:
        hydractl(*line.split())
    (home / "ada.token").write_text(hydractl("token", "--role", "user", "--name", "ada").stdout)
    (home / "node.token").write_text(hydractl("token").stdout)
    revoked = listing("token", "--role", "user", "--name", "bo")
    (home / "revoked.token").write_text(revoked["token"])
    hydractl("token", "revoke", revoked["credential"]["id"])


def add_work(home, scratch):
    (scratch / "unit").mkdir()
    (scratch / "unit/data").write_text(UNIT_TEXT)
    hydractl("exec", "-w", "kept", "--detach", "--", "echo", "detached")
    hydractl("detached", "output", "--follow", "1")
    hydractl("submit", "--token-file", home / "ada.token", "--project", "vision", "--time-limit",
             "1m", "--unit", scratch / "unit", "--output", "made", "--wait", "--",
             "sh", "-c", "seq 2000; seq 3000 >&2; cp data made")
    hydractl("submit", "--array", "1-3", "--wait", "--", "sh", "-c", "echo $0; [ $0 != 2 ]", "{}",
             expect=1)
    hydractl("submit", "-w", "later", "--unit", scratch / "unit", "--", "cat", "data")
    hydractl("image", "add", "small", stand_in_image(scratch / "image"))


def add_rules():
    for line in ["settings --retention forever --lease 45s", "sandbox --read /data",
                 "class add big --mandatory mem=32G-", "site --time-limit 7s",
                 "reserve --cpus 1 --start +3600d --duration 1h",
                 "pool add slurm --name borrowed --class big --cpus 4 --prefix /bin/true "
                 "--node-program /usr/bin/hydra-node", "pool pause borrowed"]:
        hydractl(*line.split())


def expire_certificate(home):
    """So the test is the same on every day to come."""
    certificate, authority = home / "nodes/kept/certificate.pem", home / "manager/authority.pem"
    request = run(["openssl", "x509", "-in", certificate, "-x509toreq", "-key",
                   home / "nodes/kept/key.pem", "-copy_extensions", "copyall"]).stdout
    certificate.write_text(run(["openssl", "x509", "-req", "-CA", authority, "-CAkey", authority,
                                "-copy_extensions", "copyall", "-days", "-1"],
                               input=request).stdout)


def without_owner(entry):
    entry.uid = entry.gid = 0
    entry.uname = entry.gname = ""
    return entry


def record(scratch):
    home = scratch / "home"
    search_path = os.environ["PATH"]
    os.environ.clear()
    os.environ.update(PATH=search_path, HYDRA_HOME=str(home), OCL_ICD_VENDORS=str(scratch))
    os.chdir("/")
    with manager():
        add_people(home)
        with node("kept", "--token-file", home / "node.token"):
            add_work(home, scratch)
            add_rules()
            answers = {question: ask(question) for question in LISTINGS + TEXTS}
            answers["audit"] = ask("audit")  # Reading the detached output has added to it.
    expire_certificate(home)

    directory = RECORDS / hydractl("--version").stdout.split()[-1]
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir(parents=True)
    (directory / "answers.json").write_text(json.dumps(answers, indent=2) + "\n")
    with tarfile.open(directory / "home.tar.xz", "w:xz") as archive:
        archive.add(home, "home", filter=without_owner)
    print(f"recorded {directory}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="hydra-state-") as name:
        record(Path(name))
