/* Requests wait while their connection's replies pile up, and no longer. */
#include <netinet/in.h>
#include <stdlib.h>
#include <unistd.h>

#include "rpc/base/bytes.h"
#include "rpc/core/server.h"
#include "rpc/transport/frame.h"
#include "tests/rpc/core/rig.h"

static void put(int fd, const void *data, size_t size_bytes) {
    assert_int_equal(send(fd, data, size_bytes, MSG_NOSIGNAL), size_bytes);
}

static void put_frame(int fd, const frame *frame) {
    uint8_t head[KIB];
    uint8_t *end = hy_frame_write_head(frame, hy_frame_size(frame), head);
    put(fd, head, (size_t)(end - head));
    put(fd, frame->rest.data, frame->rest.size);
}

/* A client that gives no credit, so that a reply larger than its window stays unsent. */
static int dial_without_reading(void) {
    const char *port = strrchr(hydra_server_address(server), ':') + 1;
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)strtol(port, NULL, 10)),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    require(connect(fd, (struct sockaddr *)&address, sizeof address) == 0);
    put(fd, PREFACE_MAGIC "\0\1", PREFACE_BYTES);
    put_frame(fd, &(frame){.type = FRAME_SETTINGS});
    return fd;
}

static void put_call(int fd, uint64_t id, const char *method, const Probe__Blob *request) {
    frame open = {.type = FRAME_OPEN,
                  .flags = FLAG_MESSAGE | FLAG_END,
                  .id = id,
                  .text = hy_slice_of_text(method)};
    uint8_t *encoded = hydra_message_encode(&request->base, &open.rest.size, NULL);
    require(encoded);
    open.rest.data = encoded;
    put_frame(fd, &open);
    free(encoded);
}

static void a_waiting_request_starts_when_others_free_the_budget(void **state) {
    (void)state;
    start_rig(&(hydra_server_options){.limits = &(hydra_limits){.max_buffered_bytes = 8 * MIB}},
              NULL);
    budget *budget = &server->endpoint->budget;
    Probe__Blob request = PROBE__BLOB__INIT;
    request.text = "grow";
    request.number = 512 * KIB;
    int fd = dial_without_reading();
    put_call(fd, 1, "probe.Probe/Echo", &request);
    wait_until(budget->used_bytes > request.number);

    size_t others_bytes = 5 * MIB;
    require(hy_budget_charge(budget, others_bytes, NULL));
    size_t used_bytes = budget->used_bytes;
    put_call(fd, 3, "probe.Probe/Park", &request);
    wait_until(budget->used_bytes > used_bytes);
    assert_int_equal(probe.parked_count, 0);

    hy_budget_refund(budget, others_bytes);
    wait_until(probe.parked_count == 1);
    close(fd);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        rig_test(a_waiting_request_starts_when_others_free_the_budget),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
