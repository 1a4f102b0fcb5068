"""hydractl against a server of another gRPC library, and hydractl bench."""

import json
import signal
import subprocess

import pytest

from clusters import hydractl
from interop import make_identity, serving
from processes import process_status
from support import DEADLINE_SECONDS, program, wait_for

SERVICE = "grpc.testing.TestService"
UNARY = f"{SERVICE}/UnaryCall"


@pytest.fixture(scope="module")
def grpcio():
    with serving("grpcio") as server:
        yield f"grpc://{server.address}"


@pytest.fixture(scope="module")
def hydra():
    with serving("hydra") as server:
        yield server.address


def test_list_falls_back_to_v1alpha(grpcio):
    assert hydractl("list", grpcio).stdout.split() == [
        "grpc.reflection.v1alpha.ServerReflection", SERVICE]
    assert UNARY in hydractl("list", grpcio, SERVICE).stdout.split()


def test_describe_fetches_the_imports_that_the_server_left_out(grpcio):
    assert "int32 response_size = 2;" in hydractl("describe", grpcio, UNARY).stdout
    assert SERVICE in hydractl("describe", grpcio, "no.Such", expect=1).stderr


@pytest.mark.parametrize("method, requests, replies", [
    ("UnaryCall", '{"responseSize": 3}', [{"payload": {"body": "AAAA"}}]),
    ("StreamingInputCall", '{"payload": {"body": "AAAA"}}' * 2, [{"aggregatedPayloadSize": 6}]),
    ("StreamingOutputCall", '{"responseParameters": [{"size": 3}, {"size": 3}]}',
     [{"payload": {"body": "AAAA"}}] * 2),
    ("FullDuplexCall", '{"responseParameters": [{"size": 3}]}' * 2,
     [{"payload": {"body": "AAAA"}}] * 2),
])
def test_call_makes_each_kind_of_call(grpcio, method, requests, replies):
    lines = hydractl("call", grpcio, f"{SERVICE}/{method}", "-d", requests).stdout.splitlines()
    assert [json.loads(line) for line in lines] == replies


@pytest.mark.parametrize("server", ["hydra", "grpcio"])
def test_the_interop_servers_echo_a_status_instead_of_replies(request, server):
    result = hydractl("call", request.getfixturevalue(server), f"{SERVICE}/FullDuplexCall", "-d",
                      '{"responseStatus": {"code": 5}, "responseParameters": [{}]}', expect=1)
    assert result.stdout == "" and "NOT_FOUND" in result.stderr


def test_grpcs_checks_the_certificate(tmp_path):
    certificate, key = make_identity(tmp_path)
    with serving("grpcio", f"--certificate={certificate}", f"--key={key}") as server:
        target = f"grpcs://{server.address}"
        assert SERVICE in hydractl("list", target, "--authority", certificate).stdout
        assert "certificate" in hydractl("list", target, expect=1).stderr


@pytest.mark.parametrize("server", ["hydra", "grpcio"])
def test_bench_makes_as_many_calls_as_asked(request, server):
    result = json.loads(hydractl("bench", request.getfixturevalue(server), UNARY, "--json",
                                 "-d", '{"responseSize": 3}', "-c", "7", "--calls", "200").stdout)
    assert (result["calls"], result["failures"]) == (200, {})
    assert result["callsPerSecond"] == pytest.approx(200 / result["seconds"])
    latency = result["latencyMicroseconds"]
    assert 0 < latency["min"] <= latency["p50"] <= latency["p99"] <= latency["max"]


THREE_REPLIES = {"responseParameters": [{"size": 3}] * 3}
MORE_THAN_A_SEND_QUEUE = [{"payload": {"body": "AAAA" * 50000}}] * 10


@pytest.mark.parametrize("server", ["hydra", "grpcio"])
@pytest.mark.parametrize("method, requests, reply_count", [
    ("StreamingInputCall", MORE_THAN_A_SEND_QUEUE, 1),
    ("StreamingInputCall", [], 1),
    ("StreamingOutputCall", [THREE_REPLIES], 3),
    ("FullDuplexCall", [THREE_REPLIES, *MORE_THAN_A_SEND_QUEUE, THREE_REPLIES], 6),
])
def test_bench_measures_whole_streams(request, server, method, requests, reply_count):
    result = json.loads(hydractl("bench", request.getfixturevalue(server), f"{SERVICE}/{method}",
                                 "--json", "-c", "3", "-n", "10", "-d", "@-",
                                 input="".join(map(json.dumps, requests))).stdout)
    assert (result["calls"], result["failures"]) == (10, {})
    assert result["requestsPerSecond"] * result["seconds"] == pytest.approx(10 * len(requests))
    assert result["repliesPerSecond"] * result["seconds"] == pytest.approx(10 * reply_count)


def test_bench_shows_message_rates_and_no_more_concurrency_than_calls(hydra):
    text = hydractl("bench", hydra, f"{SERVICE}/FullDuplexCall", "-n", "3").stdout
    assert "3 at a time" in text and "requests/s" in text and " 0 replies/s" in text


def test_bench_holds_a_bounded_number_of_requests(hydra):
    result = hydractl("bench", hydra, f"{SERVICE}/FullDuplexCall", "-d", "@-",
                      input="{}" * 1000001, expect=1)
    assert "at most 1000000 requests" in result.stderr


def test_an_interrupted_bench_prints_its_results(hydra, spawn):
    bench = spawn([program("hydractl/hydractl"), "bench", hydra, UNARY, "--json", "-n", str(10**9)],
                  stdout=subprocess.PIPE)
    wait_for(lambda: int(process_status(bench.pid)["SigCgt"], 16) >> (signal.SIGINT - 1) & 1,
             "bench to start measuring")
    bench.send_signal(signal.SIGINT)
    result = json.loads(bench.communicate(timeout=DEADLINE_SECONDS)[0])
    assert (bench.returncode, result["failures"]) == (0, {})


def test_bench_stops_after_its_duration(hydra):
    text = hydractl("bench", hydra, UNARY, "--duration", "0.5").stdout
    assert "16 at a time" in text and "calls/s" in text and "p99" in text


def test_bench_counts_failures_apart(hydra):
    result = hydractl("bench", hydra, UNARY, "--json", "-n", "5", "-d",
                      '{"responseStatus": {"code": 5, "message": "gone"}}', expect=1)
    assert "NOT_FOUND: gone" in result.stderr
    figures = json.loads(result.stdout)
    assert (figures["failures"], figures["callsPerSecond"]) == ({"NOT_FOUND": 5}, 0)


@pytest.mark.parametrize("words, status, text", [
    ([f"{SERVICE}/FullDuplexCall", "-d", '{} {"colour": 1}'], 1, "-d, request 2"),
    ([UNARY, "-d", "{}", "-d", "{}"], 2, "give -d once"),
    ([f"{SERVICE}/Missing"], 1, UNARY),
    ([UNARY, "-d", '{"colour": 1}'], 1, "colour"),
    ([UNARY, "-d", "{} {}"], 1, "more follows"),
    ([UNARY, "-d", " "], 1, "holds no request"),
    ([UNARY, "-c", "0"], 2, "concurrency"),
])
def test_bench_explains_bad_input(hydra, words, status, text):
    assert text in hydractl("bench", hydra, *words, expect=status).stderr
