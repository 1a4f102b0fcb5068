"""hydractl against a server of another gRPC library, and hydractl bench."""

import json

import pytest

from interop import make_identity, serving
from support import program, run

SERVICE = "grpc.testing.TestService"
UNARY = f"{SERVICE}/UnaryCall"


def hydractl(*words, **options):
    return run([program("hydractl/hydractl"), *words], **options)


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
    ([f"{SERVICE}/FullDuplexCall"], 1, "only unary"),
    ([f"{SERVICE}/Missing"], 1, UNARY),
    ([UNARY, "-d", '{"colour": 1}'], 1, "colour"),
    ([UNARY, "-d", "{} {}"], 1, "more follows"),
    ([UNARY, "-d", " "], 1, "exactly one request"),
    ([UNARY, "-c", "0"], 2, "concurrency"),
])
def test_bench_explains_bad_input(hydra, words, status, text):
    assert text in hydractl("bench", hydra, *words, expect=status).stderr
