"""samples/python, against a local cluster."""

import os
import sys

from clusters import hydractl, listing
from support import CHECKOUT, run


def test_stock_grpcio_lists_the_nodes(cluster, tmp_path):
    run(["protoc", "-Iproto", f"--python_out={tmp_path}", "proto/hydra/v1/monitoring.proto",
         "proto/hydra/v1/report.proto"], cwd=CHECKOUT)
    authority, token = tmp_path / "authority.pem", tmp_path / "user.token"
    authority.write_text(hydractl("authority").stdout)
    token.write_text(hydractl("token", "--role", "user").stdout)
    argv = [sys.executable, CHECKOUT / "samples/python/list_nodes.py",
            listing("status")["address"], authority]
    environment = {**os.environ, "PYTHONPATH": str(tmp_path)}
    assert run([*argv, token], env=environment).stdout.splitlines() == [
        f"node{number}\tUP\t0 of 1 CPUs busy" for number in (1, 2, 3)]
    node_token, _ = cluster.token_file("node")
    assert "PERMISSION_DENIED" in run([*argv, node_token], env=environment, expect=1).stderr
