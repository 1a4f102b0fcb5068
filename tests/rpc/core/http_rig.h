/* The rig's server with its HTTP gateway, and a client for that over plain sockets. */
#ifndef HYDRA_TESTS_RPC_CORE_HTTP_RIG_H
#define HYDRA_TESTS_RPC_CORE_HTTP_RIG_H

#include "rpc/base/bytes.h"
#include "tests/rpc/core/rig.h"

#define JSON "Content-Type: application/json\r\n"
#define JSON_STREAM "Content-Type: application/connect+json\r\n"
#define GZIP "Content-Encoding: gzip\r\n"
#define CLOSE "Connection: close\r\n"
#define BYTES(literal) ((slice){(const uint8_t *)(literal), sizeof(literal) - 1})

extern char answer[64 * KIB];
extern size_t answer_bytes;

#define assert_answer_has(literal)                                                                 \
    do {                                                                                           \
        if (!memmem(answer, answer_bytes, literal, sizeof(literal) - 1)) {                         \
            fail_msg("no %s in: %s", #literal, answer);                                            \
        }                                                                                          \
    } while (0)

void start_gateway(hydra_server_options options);
int dial(void);
int dial_on(int fd);
bool put(int fd, slice bytes);

/* Sends a request for a method of Probe's, and returns `fd`. */
int post_on(int fd, const char *method, const char *headers, slice body);

/* Reads into `answer` until the server closes. Of a long answer, only the end is kept. */
void read_answer(int fd);

/* Reads into `answer` as far as the end of the head. */
void read_head(int fd);

/* Each sends on a new connection, and reads the answer. */
void post(const char *method, const char *headers, slice body);
void ask(slice request);

/* An empty JSON object padded to that size, as gzip. It lasts until the next call. */
slice gzip_of_padding(size_t plain_bytes);

void assert_is_serving(void);

#endif
