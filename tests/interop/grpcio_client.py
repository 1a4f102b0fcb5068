"""Runs one of gRPC's interop cases with grpcio.

grpcio does not say whether a reply came compressed, so that is not checked here.
"""

import argparse
import os
import queue
from pathlib import Path
from types import SimpleNamespace

import grpc
from grpc import StatusCode

from definitions import ECHO_HEADER, ECHO_TRAILER, encoder, methods

GZIP = grpc.Compression.Gzip
YES, NO = {"value": True}, {"value": False}
REQUEST_SIZES = [27182, 8, 1828, 45904]
RESPONSE_SIZES = [31415, 9, 2653, 58979]
LARGE_REQUEST, LARGE_RESPONSE = 271828, 314159
CONCURRENT_CALLS = 1000


def zeros(size, **fields):
    return {"payload": {"body": bytes(size)}, **fields}


def large(**fields):
    return zeros(LARGE_REQUEST, response_size=LARGE_RESPONSE, **fields)


def asking(request_size, response_size):
    return zeros(request_size, response_parameters=[{"size": response_size}])


def check_payloads(responses, *sizes):
    assert [response.payload.body for response in responses] == [bytes(size) for size in sizes]


def stub(channel, service):
    return SimpleNamespace(**{
        name: getattr(channel, kind)(f"/{service}/{name}", encoder(request), reply.FromString)
        for name, kind, request, reply in methods(service)})


class Cases:
    def __init__(self, channel):
        self.test = stub(channel, "grpc.testing.TestService")
        self.missing = stub(channel, "grpc.testing.UnimplementedService")
        self.outbox = queue.SimpleQueue()
        self.requests = iter(self.outbox.get, None)

    def empty_unary(self):
        assert self.test.EmptyCall({}).ByteSize() == 0

    def large_unary(self):
        check_payloads([self.test.UnaryCall(large())], LARGE_RESPONSE)

    def concurrent_large_unary(self):
        calls = [self.test.UnaryCall.future(large()) for _ in range(CONCURRENT_CALLS)]
        while calls:
            check_payloads([calls.pop(0).result()], LARGE_RESPONSE)

    def client_compressed_unary(self):
        probe = self.test.UnaryCall.future(large(expect_compressed=YES))
        assert probe.code() == StatusCode.INVALID_ARGUMENT
        check_payloads([self.test.UnaryCall(large(expect_compressed=YES), compression=GZIP),
                        self.test.UnaryCall(large(expect_compressed=NO))],
                       LARGE_RESPONSE, LARGE_RESPONSE)

    def server_compressed_unary(self):
        for wanted in YES, NO:
            check_payloads([self.test.UnaryCall(large(response_compressed=wanted))], LARGE_RESPONSE)

    def client_streaming(self):
        response = self.test.StreamingInputCall(map(zeros, REQUEST_SIZES))
        assert response.aggregated_payload_size == 74922

    def client_compressed_streaming(self):
        first = zeros(27182, expect_compressed=YES)
        probe = self.test.StreamingInputCall.future(iter([first]))
        assert probe.code() == StatusCode.INVALID_ARGUMENT
        # grpcio has no switch for one request, but sends plainly what gzip cannot shrink.
        second = {"payload": {"body": os.urandom(45904)}, "expect_compressed": NO}
        response = self.test.StreamingInputCall(iter([first, second]), compression=GZIP)
        assert response.aggregated_payload_size == 73086

    def server_streaming(self):
        request = {"response_parameters": [{"size": size} for size in RESPONSE_SIZES]}
        check_payloads(self.test.StreamingOutputCall(request), *RESPONSE_SIZES)

    def server_compressed_streaming(self):
        request = {"response_parameters": [{"size": 31415, "compressed": YES},
                                           {"size": 92653, "compressed": NO}]}
        check_payloads(self.test.StreamingOutputCall(request), 31415, 92653)

    def ping_pong(self):
        call = self.test.FullDuplexCall(self.requests)
        for request_size, response_size in zip(REQUEST_SIZES, RESPONSE_SIZES):
            self.outbox.put(asking(request_size, response_size))
            check_payloads([next(call)], response_size)
        self.outbox.put(None)
        check_payloads(call)

    def empty_stream(self):
        check_payloads(self.test.FullDuplexCall(iter([])))

    def custom_metadata(self):
        header, trailer = (ECHO_HEADER, "test_initial_metadata_value"), (ECHO_TRAILER, b"\xab" * 3)
        unary = self.test.UnaryCall.future(large(), metadata=[header, trailer])
        duplex = self.test.FullDuplexCall(iter([asking(LARGE_REQUEST, LARGE_RESPONSE)]),
                                          metadata=[header, trailer])
        check_payloads([unary.result(), *duplex], LARGE_RESPONSE, LARGE_RESPONSE)
        for call in unary, duplex:
            assert header in call.initial_metadata()
            assert trailer in call.trailing_metadata()

    def status_code_and_message(self, message="test status message"):
        request = {"response_status": {"code": 2, "message": message}}
        for call in self.test.UnaryCall.future(request), self.test.FullDuplexCall(iter([request])):
            assert (call.code(), call.details()) == (StatusCode.UNKNOWN, message)

    def special_status_message(self):
        self.status_code_and_message(
            "\t\ntest with whitespace\r\nand Unicode BMP \u263a and non-BMP \U0001f608\t\n")

    def unimplemented_method(self):
        assert self.test.UnimplementedCall.future({}).code() == StatusCode.UNIMPLEMENTED

    def unimplemented_service(self):
        assert self.missing.UnimplementedCall.future({}).code() == StatusCode.UNIMPLEMENTED

    def cancel_after_begin(self):
        self.empty_unary()
        call = self.test.StreamingInputCall.future(self.requests)
        assert call.cancel() and call.code() == StatusCode.CANCELLED
        self.empty_unary()

    def cancel_after_first_response(self):
        call = self.test.FullDuplexCall(self.requests)
        self.outbox.put(asking(27182, 31415))
        check_payloads([next(call)], 31415)
        assert call.cancel() and call.code() == StatusCode.CANCELLED
        self.empty_unary()

    def timeout_on_sleeping_server(self):
        self.empty_unary()
        self.outbox.put(zeros(27182))
        call = self.test.FullDuplexCall(self.requests, timeout=0.001)
        assert call.code() == StatusCode.DEADLINE_EXCEEDED, call
        self.empty_unary()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--authority", type=Path)
    parser.add_argument("address")
    parser.add_argument("case")
    flags = parser.parse_args()
    options = [("grpc.enable_http_proxy", 0)]
    if flags.authority:
        trust = grpc.ssl_channel_credentials(flags.authority.read_bytes())
        channel = grpc.secure_channel(flags.address, trust, options)
    else:
        channel = grpc.insecure_channel(flags.address, options)
    with channel:
        cases = Cases(channel)
        getattr(cases, flags.case)()
        cases.outbox.put(None)


if __name__ == "__main__":
    main()
