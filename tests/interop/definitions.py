"""gRPC's own .proto files, loaded at run time: generated modules would hide the package `grpc`."""

import subprocess

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

ECHO_HEADER = "x-grpc-test-echo-initial"
ECHO_TRAILER = "x-grpc-test-echo-trailing-bin"

FILES = descriptor_pb2.FileDescriptorSet.FromString(subprocess.check_output(
    ["protoc", "-I/usr/share/grpc-proto", "--include_imports", "--descriptor_set_out=/dev/stdout",
     "grpc/testing/test.proto", "grpc/reflection/v1alpha/reflection.proto"])).file
POOL = descriptor_pool.DescriptorPool()
for file in FILES:
    POOL.Add(file)
FACTORY = message_factory.MessageFactory(POOL)


def methods(service):
    """Yields each method's name, kind (such as "unary_stream"), request class and reply class."""
    descriptor = descriptor_pb2.ServiceDescriptorProto()
    POOL.FindServiceByName(service).CopyToProto(descriptor)
    for method in descriptor.method:
        kind = "_".join("stream" if streams else "unary"
                        for streams in (method.client_streaming, method.server_streaming))
        request, reply = (FACTORY.GetPrototype(POOL.FindMessageTypeByName(name.lstrip(".")))
                          for name in (method.input_type, method.output_type))
        yield method.name, kind, request, reply


def encoder(message_class):
    """Lets a message be written as a dictionary."""
    return lambda fields: message_class(**fields).SerializeToString()
