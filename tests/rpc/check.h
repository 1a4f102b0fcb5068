/* CMocka, and the assertions that the RPC tests share. */
#ifndef HYDRA_TESTS_RPC_CHECK_H
#define HYDRA_TESTS_RPC_CHECK_H

#include <hydra/status.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <cmocka.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

/* CMocka's assertions do not tell the analyser that they never return on failure. */
#define require(condition)                                                                         \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fail_msg("not true: %s", #condition);                                                  \
            abort();                                                                               \
        }                                                                                          \
    } while (0)

#define assert_status(status, expected_code, expected_text)                                        \
    do {                                                                                           \
        if ((status).code != (expected_code) || !strstr((status).message, expected_text)) {        \
            fail_msg("expected %s with \"%s\", but got %s: %s", hydra_code_name(expected_code),    \
                     expected_text, hydra_code_name((status).code), (status).message);             \
        }                                                                                          \
    } while (0)

/* Only a test that is about to fail waits this long. */
#define DEADLINE_SECONDS 60

#define wait_until(condition)                                                                      \
    do {                                                                                           \
        time_t give_up_at = time(NULL) + DEADLINE_SECONDS;                                         \
        while (!(condition)) {                                                                     \
            require(time(NULL) < give_up_at);                                                      \
            nanosleep(&(struct timespec){.tv_nsec = 200 * 1000}, NULL);                            \
        }                                                                                          \
    } while (0)

/* A small seeded generator, so that a failure repeats. */
static inline uint32_t next_random(uint64_t *seed) {
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(*seed >> 33);
}

#endif
