"""hydractl cp beside scp, both over loopback."""

import filecmp
import os
import pwd
import shutil
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ..runner.processes import Command, Failure, daemon, run
from ..runner.sampling import Figures
from ..runner.table import Row
from .cluster import NODE, Bench, cluster, timed

FILE_MIB = 1024
MIB = 1024 * 1024


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@contextmanager
def _scp(directory: Path) -> Iterator[Callable[[Path, Path], Command]]:
    """An sshd of the run's own, which takes one throw-away key and serves only file copies."""
    sshd = shutil.which("sshd")
    if not sshd:
        raise Failure("this needs sshd, from OpenSSH")
    key, port = directory / "key", _free_port()
    run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key])
    known_hosts = directory / "known_hosts"
    known_hosts.write_text(f"[127.0.0.1]:{port} {key.with_suffix('.pub').read_text()}")
    settings = [f"ListenAddress 127.0.0.1:{port}", f"HostKey {key}", "PidFile none",
                f"AuthorizedKeysFile {key}.pub", "AuthenticationMethods publickey",
                "StrictModes no", "Subsystem sftp internal-sftp", "ForceCommand internal-sftp",
                "DisableForwarding yes"]
    (directory / "sshd_config").write_text("\n".join(settings) + "\n")

    # As root it would want an account and a directory that only its installed package makes.
    user = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())
    as_user = ["unshare", f"--map-user={user.pw_uid}", f"--map-group={user.pw_gid}"]
    with daemon([*(as_user if os.geteuid() == 0 else []), sshd, "-D", "-e", "-f",
                 directory / "sshd_config"], "Server listening"):
        yield lambda source, target: [
            "scp", "-q", "-B", "-F", "none", "-P", port, "-i", key, "-o", "IdentitiesOnly yes",
            "-o", f"UserKnownHostsFile {known_hosts}", source, f"{user.pw_name}@127.0.0.1:{target}"]


def large_file(bench: Bench) -> Iterator[Row]:
    size_mib = bench.scaled(FILE_MIB)
    source, target = bench.scratch / "source", bench.scratch / "target"
    with source.open("wb") as file:
        for _ in range(size_mib):
            file.write(os.urandom(MIB))
        os.fsync(file.fileno())

    def trial(command: Command) -> Figures:
        seconds = timed(command)
        if not filecmp.cmp(source, target, shallow=False):
            raise Failure("a copy differs from its source")
        target.unlink()
        return {"rate": size_mib / seconds}

    with cluster(bench) as started, _scp(bench.scratch) as scp:
        hydra, peer = bench.sample(
            lambda: trial(started.home.hydractl("cp", source, f"{NODE}:{target}")),
            lambda: trial(scp(source, target)))
    source.unlink()
    yield Row(f"`cp` of {size_mib:,} MiB of random bytes", bench.cores, "MiB/s",
              hydra.median("rate"), hydra.against("`scp`", peer, "rate"), least_ratio=1)
