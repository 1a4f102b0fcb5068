/*
 * The peer for rpc_echo, with the same arguments: gRPC C++ on a completion queue, with one thread a
 * side and its optional filters off.
 *
 * gRPC parses a message as the queue hands over its event, and serialises one as soon as it is
 * given. So all of a thread's calls can share one message, which stays in the cache and keeps its
 * memory.
 */
#include <grpcpp/grpcpp.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <optional>
#include <sstream>
#include <vector>

#include "bench/echo.grpc.pb.h"

extern "C" {
#include "bench/harness.h"
}

namespace {

using bench::Payload;
using bench::Record;
using Service = bench::Echo::AsyncService;
using Stub = bench::Echo::Stub;

constexpr int CALLS_REQUESTED_AHEAD = 512;
constexpr std::pair<const char *, int> SETTINGS[] = {
    {GRPC_ARG_MINIMAL_STACK, 1},   {GRPC_ARG_ENABLE_RETRIES, 0},
    {GRPC_ARG_ENABLE_CHANNELZ, 0}, {GRPC_ARG_ENABLE_HTTP_PROXY, 0},
    {GRPC_ARG_ALLOW_REUSEPORT, 0}, {GRPC_ARG_MAX_RECEIVE_MESSAGE_LENGTH, -1},
};

[[noreturn]] void fail(const std::string &message) {
    fprintf(stderr, "grpc_echo: %s\n", message.c_str());
    _Exit(1);
}

std::string read_file(const char *path) {
    std::ostringstream text;
    if (!(text << std::ifstream(path).rdbuf())) {
        fail(std::string("cannot read ") + path);
    }
    return text.str();
}

/* ---- The server ---- */

/* Serves one call after another, and is the tag of their events. */
class Slot {
  public:
    virtual ~Slot() = default;
    virtual void proceed(bool succeeded) = 0;
};

template <typename Message, auto request_call> class EchoSlot final : public Slot {
  public:
    EchoSlot(Service *service, grpc::ServerCompletionQueue *queue)
        : service_(service), queue_(queue) {
        await_call();
    }

    void proceed(bool succeeded) override {
        if (succeeded && !has_replied_) {
            has_replied_ = true;
            writer_->Finish(message_, grpc::Status::OK, this);
        } else {
            await_call();
        }
    }

  private:
    void await_call() {
        has_replied_ = false;
        writer_.reset();
        writer_.emplace(&context_.emplace());
        (service_->*request_call)(&*context_, &message_, &*writer_, queue_, queue_, this);
    }

    static inline Message message_;
    Service *service_;
    grpc::ServerCompletionQueue *queue_;
    std::optional<grpc::ServerContext> context_;
    std::optional<grpc::ServerAsyncResponseWriter<Message>> writer_;
    bool has_replied_ = false;
};

class FloodSlot final : public Slot {
  public:
    FloodSlot(Service *service, grpc::ServerCompletionQueue *queue)
        : service_(service), queue_(queue) {
        await_call();
    }

    /* The hint lets gRPC gather many messages into one write. With the headers it would stall. */
    void proceed(bool succeeded) override {
        if (succeeded) {
            writer_->Write(message_, options_, this);
            options_.set_buffer_hint();
        } else {
            await_call();
        }
    }

  private:
    void await_call() {
        writer_.reset();
        writer_.emplace(&context_.emplace());
        options_.Clear();
        service_->RequestFlood(&*context_, &message_, &*writer_, queue_, queue_, this);
    }

    Payload message_;
    grpc::WriteOptions options_;
    Service *service_;
    grpc::ServerCompletionQueue *queue_;
    std::optional<grpc::ServerContext> context_;
    std::optional<grpc::ServerAsyncWriter<Payload>> writer_;
};

std::shared_ptr<grpc::ServerCredentials> server_credentials(const arguments &arguments) {
    if (!arguments.tls_file) {
        return grpc::InsecureServerCredentials();
    }
    grpc::SslServerCredentialsOptions options;
    std::string pem = read_file(arguments.tls_file);
    options.pem_key_cert_pairs.push_back({pem, pem});
    return grpc::SslServerCredentials(options);
}

void serve(const arguments &arguments) {
    Service service;
    grpc::ServerBuilder builder;
    int port = 0;
    builder.AddListeningPort(arguments.address, server_credentials(arguments), &port);
    builder.RegisterService(&service);
    for (const auto &[name, value] : SETTINGS) {
        builder.AddChannelArgument(name, value);
    }
    auto queue = builder.AddCompletionQueue();
    auto server = builder.BuildAndStart();
    if (!server) {
        fail(std::string("cannot listen on ") + arguments.address);
    }
    std::vector<std::unique_ptr<Slot>> slots;
    slots.emplace_back(new FloodSlot(&service, queue.get()));
    for (int i = 0; i < CALLS_REQUESTED_AHEAD; i++) {
        slots.emplace_back(new EchoSlot<Payload, &Service::RequestEcho>(&service, queue.get()));
        slots.emplace_back(
            new EchoSlot<Record, &Service::RequestEchoRecord>(&service, queue.get()));
    }
    fprintf(stderr, "listening on 127.0.0.1:%d\n", port);
    void *tag;
    for (bool succeeded; queue->Next(&tag, &succeeded);) {
        static_cast<Slot *>(tag)->proceed(succeeded);
    }
}

/* ---- The client ---- */

bool is_echo(const Payload &sent, const Payload &reply) {
    return reply.data() == sent.data();
}

/* The first reply is compared whole, and the rest by their first, deepest and last parts. */
bool is_echo(const Record &sent, const Record &reply) {
    static bool has_compared_record = false;
    if (!has_compared_record) {
        has_compared_record = true;
        return reply.SerializeAsString() == sent.SerializeAsString();
    }
    int last = sent.files_size() - 1;
    return reply.id() == sent.id() && reply.owner().place().city() == sent.owner().place().city() &&
           reply.files_size() == sent.files_size() &&
           reply.files(last).size_bytes() == sent.files(last).size_bytes();
}

template <typename Message> void check_reply(const Message &sent, const Message &reply) {
    if (!is_echo(sent, reply)) {
        fail("a reply differs from its request");
    }
}

/* Returns the next event's tag, or nullptr if its operation failed. */
void *next_event(grpc::CompletionQueue &queue) {
    void *tag;
    bool succeeded;
    return queue.Next(&tag, &succeeded) && succeeded ? tag : nullptr;
}

struct Caller {
    std::optional<grpc::ClientContext> context;
    grpc::Status status;
};

template <typename Message, typename Start>
void make_calls(Stub &stub, Start start, const Message &request, long depth, stopwatch *stopwatch) {
    grpc::CompletionQueue queue;
    Message reply;
    auto call = [&](Caller *caller) {
        auto reader = (stub.*start)(&caller->context.emplace(), request, &queue);
        reader->Finish(&reply, &caller->status, caller);
    };
    std::vector<Caller> callers(depth);
    for (Caller &caller : callers) {
        call(&caller);
    }
    for (long in_flight = depth; in_flight > 0;) {
        auto *caller = static_cast<Caller *>(next_event(queue));
        if (!caller || !caller->status.ok()) {
            fail(caller ? caller->status.error_message() : "a call was lost");
        }
        check_reply(request, reply);
        if (stopwatch_count(stopwatch)) {
            call(caller);
        } else {
            in_flight--;
        }
    }
}

void read_stream(Stub &stub, const Payload &request, stopwatch *stopwatch) {
    grpc::CompletionQueue queue;
    grpc::ClientContext context;
    auto reader = stub.AsyncFlood(&context, request, &queue, &context);
    bool is_open = next_event(queue) != nullptr;
    Payload message;
    for (bool has_time = true; is_open && has_time;) {
        reader->Read(&message, &context);
        is_open = next_event(queue) != nullptr;
        if (is_open) {
            check_reply(request, message);
            has_time = stopwatch_count(stopwatch);
        }
    }
    context.TryCancel();
    grpc::Status status;
    reader->Finish(&status, &context);
    next_event(queue);
    if (!is_open) {
        fail("the stream ended early: " + status.error_message());
    }
}

std::shared_ptr<grpc::Channel> open_channel(const arguments &arguments) {
    grpc::ChannelArguments settings;
    for (const auto &[name, value] : SETTINGS) {
        settings.SetInt(name, value);
    }
    auto credentials = arguments.tls_file
                           ? grpc::SslCredentials({read_file(arguments.tls_file), "", ""})
                           : grpc::InsecureChannelCredentials();
    return grpc::CreateCustomChannel(std::string("ipv4:") + arguments.address, credentials,
                                     settings);
}

void measure(const arguments &arguments) {
    Stub stub(open_channel(arguments));
    Payload payload;
    uint8_t *bytes = make_payload(arguments.bytes);
    payload.set_data(bytes, arguments.bytes);
    free(bytes);
    Record record;
    if (!record.ParseFromArray(ENCODED_RECORD, static_cast<int>(ENCODED_RECORD_BYTES))) {
        fail("cannot parse the record");
    }
    stopwatch stopwatch;
    stopwatch_start(&stopwatch, &arguments);
    if (arguments.flags & FLAG_STREAM) {
        read_stream(stub, payload, &stopwatch);
    } else if (arguments.flags & FLAG_NESTED) {
        make_calls(stub, &Stub::AsyncEchoRecord, record, arguments.depth, &stopwatch);
    } else {
        make_calls(stub, &Stub::AsyncEcho, payload, arguments.depth, &stopwatch);
    }
    stopwatch_print(&stopwatch);
}

} // namespace

int main(int argc, char **argv) {
    arguments arguments = read_arguments(argc, argv, FLAG_TLS | FLAG_NESTED | FLAG_STREAM);
    (arguments.is_server ? serve : measure)(arguments);
    return 0;
}
