"""The HTTP gateway, as curl sees it."""

import json
import os
import subprocess

from clusters import hydractl, listing
from support import program, run


def curl(url, *flags, request=None):
    """Returns the HTTP status and the body."""
    if request is not None:
        flags += ("-H", "Content-Type: application/json", "-d", json.dumps(request))
    result = run(["curl", "-q", "-sS", "--noproxy", "*", "-w", "%{http_code}", *flags, url])
    return int(result.stdout[-3:]), result.stdout[:-3]


def test_curl_calls_the_greeter_with_json_and_reads_its_metrics(spawn):
    server = spawn([program("samples/greeter/server"), "127.0.0.1:0"], text=True,
                   env={**os.environ, "GREETER_HTTP": "127.0.0.1:0"}, stderr=subprocess.PIPE)
    address = next(line for line in server.stderr if "serving HTTP" in line).split()[-1]
    url = f"http://{address}/helloworld.Greeter/SayHello"
    assert curl(url, request={"name": "Ada"}) == (200, '{"message":"Hello, Ada!"}')
    status, body = curl(url, request={})
    assert (status, json.loads(body)) == (
        400, {"code": "invalid_argument", "message": "give a name to greet"})
    status, body = curl(url, "-H", "Content-Encoding: gzip", request={"name": "Ada"})
    assert status == 400 and "not valid gzip" in body
    status, body = curl(url, "-d", "{}")
    assert status == 415 and "Content-Type: application/json" in body

    status, body = curl(f"http://{address}/metrics")
    assert status == 200
    assert 'hydra_server_calls_total{method="helloworld.Greeter/SayHello",code="OK"} 1\n' in body


def test_the_managers_rest_api_takes_bearer_tokens_and_keeps_its_address(cluster, tmp_path):
    address = listing("status")["httpAddress"]
    assert address.startswith("127.0.0.1:")
    authority = tmp_path / "authority.pem"
    authority.write_text(hydractl("authority").stdout)
    token_file, token_id = cluster.token_file("user")
    bearer = ("-H", f"Authorization: Bearer {token_file.read_text().strip()}")

    def ask(path, *flags, **options):
        return curl(f"https://hydra-manager/{path}", "--cacert", authority,
                    "--connect-to", f"::{address}", *flags, **options)

    status, body = ask("hydra.v1.Monitoring/ListNodes", *bearer, request={})
    assert status == 200
    assert {node["name"] for node in json.loads(body)["nodes"]} == {"node1", "node2", "node3"}
    assert ask("hydra.v1.Monitoring/ListNodes", request={})[0] == 401
    assert ask("hydra.v1.Management/IssueToken", *bearer, request={})[0] == 403
    assert ask("metrics")[0] == 401
    assert "hydra_server_calls_total" in ask("metrics", *bearer)[1]

    cluster.kill("manager")
    hydractl("up")
    assert ask("metrics", *bearer)[0] == 200
    hydractl("token", "revoke", str(token_id))
    assert ask("metrics", *bearer)[0] == 401
