/*
 * The floor for rpc_echo, with the same arguments: length-prefixed bytes echoed over epoll, with no
 * RPC at all. The server takes one connection at a time.
 */
#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "bench/harness.h"

#define PREFIX_BYTES sizeof(uint32_t)
#define READ_BYTES (256 * 1024)

/*
 * AMD's Zen 3 copies many times more slowly to just past the source's offset in a page. The
 * kernel's buffers and large allocations start near offset 0, so these keep away from it and from
 * each other.
 */
#define PAGE_BYTES 4096
#define INPUT_PAGE_OFFSET 2048
#define OUTPUT_PAGE_OFFSET 1024

typedef struct bytes {
    size_t page_offset;
    void *allocation;
    uint8_t *data;
    size_t start;
    size_t end;
    size_t capacity;
} bytes;

typedef struct peer {
    int fd;
    int epoll_fd;
    bool is_writing;
    bytes input;
    bytes output;
} peer;

static int check(int result, const char *what) {
    if (result < 0) {
        perror(what);
        exit(1);
    }
    return result;
}

static void grow(bytes *bytes, size_t capacity) {
    void *allocation;
    errno = posix_memalign(&allocation, PAGE_BYTES, bytes->page_offset + capacity);
    check(errno ? -1 : 0, "posix_memalign");
    uint8_t *data = (uint8_t *)allocation + bytes->page_offset;
    if (bytes->data) {
        memcpy(data, bytes->data, bytes->end);
    }
    free(bytes->allocation);
    bytes->allocation = allocation;
    bytes->data = data;
    bytes->capacity = capacity;
}

static uint8_t *make_room(bytes *bytes, size_t size) {
    if (bytes->start == bytes->end) {
        bytes->start = bytes->end = 0;
    }
    if (bytes->capacity - bytes->end < size && bytes->start > 0) {
        memmove(bytes->data, bytes->data + bytes->start, bytes->end - bytes->start);
        bytes->end -= bytes->start;
        bytes->start = 0;
    }
    if (bytes->capacity - bytes->end < size) {
        grow(bytes, 2 * (bytes->end + size));
    }
    return bytes->data + bytes->end;
}

static void queue_message(peer *peer, const uint8_t *message, uint32_t size) {
    uint8_t *out = make_room(&peer->output, PREFIX_BYTES + size);
    memcpy(out, &size, PREFIX_BYTES);
    memcpy(out + PREFIX_BYTES, message, size);
    peer->output.end += PREFIX_BYTES + size;
}

static const uint8_t *take_message(peer *peer, uint32_t *size) {
    bytes *input = &peer->input;
    if (input->end - input->start < PREFIX_BYTES) {
        return NULL;
    }
    memcpy(size, input->data + input->start, PREFIX_BYTES);
    if (input->end - input->start < PREFIX_BYTES + *size) {
        return NULL;
    }
    input->start += PREFIX_BYTES + *size;
    return input->data + input->start - *size;
}

/* Sends what it can, waits, and reads once. Returns false when the other end has gone. */
static bool exchange(peer *peer) {
    bytes *output = &peer->output;
    if (output->start < output->end) {
        ssize_t sent = send(peer->fd, output->data + output->start, output->end - output->start,
                            MSG_NOSIGNAL | MSG_DONTWAIT);
        output->start += sent > 0 ? (size_t)sent : 0;
    }
    struct epoll_event event = {.events = EPOLLIN};
    if (peer->is_writing != (output->start < output->end)) {
        peer->is_writing = !peer->is_writing;
        event.events |= peer->is_writing ? EPOLLOUT : 0;
        epoll_ctl(peer->epoll_fd, EPOLL_CTL_MOD, peer->fd, &event);
    }
    if (epoll_wait(peer->epoll_fd, &event, 1, -1) < 1 || event.events == EPOLLOUT) {
        return true;
    }
    ssize_t received = recv(peer->fd, make_room(&peer->input, READ_BYTES), READ_BYTES, 0);
    peer->input.end += received > 0 ? (size_t)received : 0;
    return received > 0;
}

static peer open_peer(int fd) {
    peer opened = {.fd = fd,
                   .epoll_fd = check(epoll_create1(0), "epoll_create1"),
                   .input.page_offset = INPUT_PAGE_OFFSET,
                   .output.page_offset = OUTPUT_PAGE_OFFSET};
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    check(epoll_ctl(opened.epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN}),
          "epoll_ctl");
    return opened;
}

static void close_peer(peer *peer) {
    close(peer->fd);
    close(peer->epoll_fd);
    free(peer->input.allocation);
    free(peer->output.allocation);
}

static void serve(int listener, struct sockaddr_in *address) {
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    check(bind(listener, (struct sockaddr *)address, sizeof *address), "bind");
    check(listen(listener, 1), "listen");
    getsockname(listener, (struct sockaddr *)address, &(socklen_t){sizeof *address});
    fprintf(stderr, "listening on 127.0.0.1:%u\n", ntohs(address->sin_port));
    for (;;) {
        peer client = open_peer(check(accept(listener, NULL, NULL), "accept"));
        uint32_t size;
        while (exchange(&client)) {
            for (const uint8_t *message; (message = take_message(&client, &size));) {
                queue_message(&client, message, size);
            }
        }
        close_peer(&client);
    }
}

static void measure(int fd, const struct sockaddr_in *address, const arguments *arguments) {
    check(connect(fd, (const struct sockaddr *)address, sizeof *address), "connect");
    peer server = open_peer(fd);
    uint8_t *payload = make_payload(arguments->bytes);
    stopwatch stopwatch;
    stopwatch_start(&stopwatch, arguments);
    for (long i = 0; i < arguments->depth; i++) {
        queue_message(&server, payload, (uint32_t)arguments->bytes);
    }
    for (bool has_time = true; has_time;) {
        errno = EBADMSG;
        check(exchange(&server) ? 0 : -1, "the server has gone");
        uint32_t size;
        for (const uint8_t *reply; (reply = take_message(&server, &size));) {
            check(size == arguments->bytes && !memcmp(reply, payload, size) ? 0 : -1, "a reply");
            has_time = stopwatch_count(&stopwatch);
            queue_message(&server, payload, size);
        }
    }
    stopwatch_print(&stopwatch);
    free(payload);
    close_peer(&server);
}

int main(int argc, char **argv) {
    arguments arguments = read_arguments(argc, argv, 0);
    struct sockaddr_in address = {
        .sin_family = AF_INET,
        .sin_port = htons(arguments.port),
        .sin_addr.s_addr = htonl(INADDR_LOOPBACK),
    };
    int fd = check(socket(AF_INET, SOCK_STREAM, 0), "socket");
    if (arguments.is_server) {
        serve(fd, &address);
    }
    measure(fd, &address, &arguments);
    return 0;
}
