"""gRPC's interop cases, between Hydra and Debian's grpcio and between Hydra and itself."""

import contextlib

import pytest

from interop import Tap, command, make_identity, serving
from support import run

CASES = """
    empty_unary large_unary concurrent_large_unary client_streaming server_streaming ping_pong
    empty_stream custom_metadata status_code_and_message special_status_message
    unimplemented_method unimplemented_service cancel_after_begin cancel_after_first_response
    timeout_on_sleeping_server client_compressed_unary server_compressed_unary
    client_compressed_streaming server_compressed_streaming
""".split()


@pytest.fixture(scope="module")
def identity(tmp_path_factory):
    return make_identity(tmp_path_factory.mktemp("identity"))


@pytest.fixture(scope="module")
def addresses(identity):
    """Each library's servers, which all the cases share."""
    flags = {"plaintext": [], "tls": [f"--certificate={identity[0]}", f"--key={identity[1]}"]}
    with contextlib.ExitStack() as stack:
        yield {(library, security): stack.enter_context(serving(library, *flags[security])).address
               for library in ("hydra", "grpcio") for security in flags}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("security", ["plaintext", "tls"])
@pytest.mark.parametrize("client, protocol, server", [
    ("hydra", "grpc", "grpcio"),
    ("grpcio", "grpc", "hydra"),
    ("hydra", "grpc", "hydra"),
    ("hydra", "framed", "hydra"),
])
def test_case(addresses, identity, client, protocol, server, security, case):
    target = addresses[server, security]
    if (client, protocol) == ("hydra", "grpc"):
        target = ("grpcs://" if security == "tls" else "grpc://") + target
    flags = [f"--authority={identity[0]}"] if security == "tls" else []
    if server == "grpcio":
        flags.append("--no_probe")
    run([*command(client, "client"), *flags, target, case])


# grpcio shows neither end a message's compressed flag, so these two read it off the wire.

@pytest.mark.parametrize("case", ["client_compressed_unary", "client_compressed_streaming"])
def test_hydra_compresses_only_the_requests_it_should(addresses, case):
    tap = Tap(addresses["grpcio", "plaintext"])
    run([*command("hydra", "client"), "--no_probe", f"grpc://{tap.address}", case])
    assert tap.flags()[0] == [1, 0]


@pytest.mark.parametrize("case", ["server_compressed_unary", "server_compressed_streaming"])
def test_hydra_compresses_only_the_replies_it_should(addresses, case):
    tap = Tap(addresses["hydra", "plaintext"])
    run([*command("grpcio", "client"), tap.address, case])
    assert tap.flags()[1] == [1, 0]
