"""The HTTP gateway, as curl sees it."""

import json
import os
import subprocess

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
    status, body = curl(url, "-d", "{}")
    assert status == 415 and "Content-Type: application/json" in body

    status, body = curl(f"http://{address}/metrics")
    assert status == 200
    assert 'hydra_server_calls_total{method="helloworld.Greeter/SayHello",code="OK"} 1\n' in body
