"""Lists a Hydra cluster's nodes, with stock grpcio and no Hydra code.

    protoc -Iproto --python_out=/tmp/messages proto/hydra/v1/{monitoring,report}.proto
    hydractl authority >authority.pem
    hydractl token --role user >user.token
    PYTHONPATH=/tmp/messages python3 list_nodes.py ADDRESS authority.pem user.token

The directory /tmp/messages must exist. ADDRESS is the one that `hydractl status` shows.
"""

import argparse
import sys
from pathlib import Path

import grpc  # type: ignore[import]
from hydra.v1 import monitoring_pb2  # type: ignore[import]

# Every manager's certificate has this name, whatever its address.
MANAGER_NAME = "hydra-manager"
TIMEOUT_SECONDS = 30


def open_channel(address: str, authority: bytes, token: str) -> grpc.Channel:
    credentials = grpc.composite_channel_credentials(
        grpc.ssl_channel_credentials(authority), grpc.access_token_call_credentials(token))
    return grpc.secure_channel(address, credentials, [
        ("grpc.ssl_target_name_override", MANAGER_NAME), ("grpc.enable_http_proxy", 0)])


def print_nodes(channel: grpc.Channel) -> None:
    list_nodes = channel.unary_unary(
        "/hydra.v1.Monitoring/ListNodes",
        request_serializer=monitoring_pb2.ListNodesRequest.SerializeToString,
        response_deserializer=monitoring_pb2.ListNodesResponse.FromString)
    for node in list_nodes(monitoring_pb2.ListNodesRequest(), timeout=TIMEOUT_SECONDS).nodes:
        state = monitoring_pb2.Node.State.Name(node.state)
        print(f"{node.name}\t{state}\t{node.busy_cpus} of {node.cpus} CPUs busy")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("address", help="the manager's HOST:PORT")
    parser.add_argument("authority", type=Path, help="a file from `hydractl authority`")
    parser.add_argument("token", type=Path, help="a file from `hydractl token --role user`")
    arguments = parser.parse_args()
    try:
        with open_channel(arguments.address, arguments.authority.read_bytes(),
                          arguments.token.read_text().strip()) as channel:
            print_nodes(channel)
    except OSError as error:
        sys.exit(f"cannot read {error.filename}: {error.strerror}")
    except grpc.RpcError as error:
        sys.exit(f"{error.code().name}: {error.details()}")


if __name__ == "__main__":
    main()
