"""grpc.testing.TestService on grpcio, with reflection v1alpha only, as older servers have.

grpcio does not say whether a request came compressed, so `expect_compressed` is not checked.
"""

import argparse
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc

from definitions import ECHO_HEADER, ECHO_TRAILER, FILES, POOL, encoder, methods

CODES = {code.value[0]: code for code in grpc.StatusCode}


def echo_metadata(context):
    received = dict(context.invocation_metadata())
    if ECHO_HEADER in received:
        context.send_initial_metadata([(ECHO_HEADER, received[ECHO_HEADER])])
    if ECHO_TRAILER in received:
        context.set_trailing_metadata([(ECHO_TRAILER, received[ECHO_TRAILER])])


def echo_status(request, context):
    if request.response_status.code:
        context.abort(CODES[request.response_status.code], request.response_status.message)


class TestService:
    NAME = "grpc.testing.TestService"

    def EmptyCall(self, request, context):
        return {}

    def UnaryCall(self, request, context):
        if request.response_compressed.value:
            context.set_compression(grpc.Compression.Gzip)
        echo_metadata(context)
        echo_status(request, context)
        return {"payload": {"body": bytes(request.response_size)}}

    def StreamingInputCall(self, requests, context):
        return {"aggregated_payload_size": sum(len(each.payload.body) for each in requests)}

    def StreamingOutputCall(self, request, context):
        return self.FullDuplexCall([request], context)

    def FullDuplexCall(self, requests, context):
        context.set_compression(grpc.Compression.Gzip)
        echo_metadata(context)
        for request in requests:
            echo_status(request, context)
            for wanted in request.response_parameters:
                if not wanted.compressed.value:
                    context.disable_next_message_compression()
                yield {"payload": {"body": bytes(wanted.size)}}


class Reflection:
    """It sends one file at a time, and leaves the client to ask for the imports."""

    NAME = "grpc.reflection.v1alpha.ServerReflection"

    def ServerReflectionInfo(self, requests, context):
        return map(self.answer, requests)

    def answer(self, request):
        if request.HasField("list_services"):
            return {"list_services_response": {
                "service": [{"name": TestService.NAME}, {"name": self.NAME}]}}
        try:
            name = (request.file_by_filename
                    or POOL.FindFileContainingSymbol(request.file_containing_symbol).name)
            file = {file.name: file for file in FILES}[name]
        except KeyError:
            code, text = grpc.StatusCode.NOT_FOUND.value
            return {"error_response": {"error_code": code, "error_message": text}}
        return {"file_descriptor_response": {"file_descriptor_proto": [file.SerializeToString()]}}


def handler_for(service):
    return grpc.method_handlers_generic_handler(service.NAME, {
        name: getattr(grpc, f"{kind}_rpc_method_handler")(
            getattr(service, name), request.FromString, encoder(reply))
        for name, kind, request, reply in methods(service.NAME) if hasattr(service, name)})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument("--certificate", type=Path)
    parser.add_argument("--key", type=Path)
    flags = parser.parse_args()
    server = grpc.server(ThreadPoolExecutor(4), [handler_for(TestService()),
                                                 handler_for(Reflection())])
    address = f"127.0.0.1:{flags.port}"
    if flags.certificate:
        identity = (flags.key.read_bytes(), flags.certificate.read_bytes())
        port = server.add_secure_port(address, grpc.ssl_server_credentials([identity]))
    else:
        port = server.add_insecure_port(address)
    server.start()
    print(f"listening on 127.0.0.1:{port}", file=sys.stderr, flush=True)
    server.wait_for_termination()


if __name__ == "__main__":
    main()
