#include "tests/rpc/core/http_rig.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "rpc/transport/gzip.h"

char answer[64 * KIB];
size_t answer_bytes;

void start_gateway(hydra_server_options options) {
    options.http = "127.0.0.1:0";
    start_rig(&options, NULL);
}

int dial_on(int fd) {
    long port = strtol(strchr(hydra_server_http_address(server), ':') + 1, NULL, 10);
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)port),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct timeval patience = {.tv_sec = DEADLINE_SECONDS};
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    require(connect(fd, (struct sockaddr *)&address, sizeof address) == 0);
    return fd;
}

int dial(void) {
    return dial_on(socket(AF_INET, SOCK_STREAM, 0));
}

bool put(int fd, slice bytes) {
    return send(fd, bytes.data, bytes.size, MSG_NOSIGNAL) == (ssize_t)bytes.size;
}

int post_on(int fd, const char *method, const char *headers, slice body) {
    char head[1024];
    int size = snprintf(head, sizeof head,
                        "POST /probe.Probe/%s HTTP/1.1\r\n%sContent-Length: %zu\r\n\r\n", method,
                        headers, body.size);
    require(put(fd, (slice){(uint8_t *)head, (size_t)size}) && put(fd, body));
    return fd;
}

void read_answer(int fd) {
    answer_bytes = 0;
    ssize_t size;
    while ((size = recv(fd, answer + answer_bytes, sizeof answer - 1 - answer_bytes, 0)) > 0) {
        answer_bytes += (size_t)size;
        if (answer_bytes == sizeof answer - 1) {
            memmove(answer, answer + answer_bytes - KIB, KIB);
            answer_bytes = KIB;
        }
    }
    require(size == 0 || errno == ECONNRESET);
    answer[answer_bytes] = '\0';
    close(fd);
}

void post(const char *method, const char *headers, slice body) {
    read_answer(post_on(dial(), method, headers, body));
}

void ask(slice request) {
    int fd = dial();
    require(put(fd, request));
    read_answer(fd);
}

void assert_is_serving(void) {
    post("Echo", CLOSE JSON, BYTES("{\"text\": \"alive\"}"));
    assert_answer_has("\r\n\r\n{\"text\":\"alive\"}");
}

void read_head(int fd) {
    memset(answer, 0, sizeof answer);
    for (answer_bytes = 0; !strstr(answer, "\r\n\r\n"); answer_bytes++) {
        require(recv(fd, answer + answer_bytes, 1, 0) == 1);
    }
}

slice gzip_of_padding(size_t plain_bytes) {
    static uint8_t bytes[8 * MIB];
    memset(bytes, ' ', plain_bytes);
    bytes[0] = '{';
    bytes[plain_bytes - 1] = '}';
    budget budget = {.limit_bytes = 64 * MIB};
    parcel *packed = hy_gzip_compress(&budget, (slice){bytes, plain_bytes}, NULL);
    require(packed);
    slice copy = {memcpy(bytes, packed->data, packed->size), packed->size};
    hy_parcel_destroy(&budget, packed);
    return copy;
}
