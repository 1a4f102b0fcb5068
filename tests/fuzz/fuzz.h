/* What a fuzz target defines, and what all of them share. */
#ifndef HYDRA_TESTS_FUZZ_FUZZ_H
#define HYDRA_TESTS_FUZZ_FUZZ_H

#include <hydra/status.h>

#include "rpc/base/bytes.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

/* A string literal's bytes, NULs included. */
#define BYTES(literal) ((slice){(const uint8_t *)(literal), sizeof(literal) - 1})

/* A target defines these two. The first gives its starting inputs to fuzz_add_seed(). */
void fuzz_make_seeds(void);
void fuzz_one(slice input);

/* The seed is `choices` followed by `bytes`. */
void fuzz_add_seed(slice choices, slice bytes);

/* Takes a byte off the input. An input that has run out gives zeros. */
static inline uint8_t fuzz_choose(slice *input) {
    const uint8_t *byte = hy_slice_take(input, 1);
    return byte ? *byte : 0;
}

#define CHOOSE_FROM(input, array) ((array)[fuzz_choose(input) % COUNT(array)])

/* Aborts, so that libFuzzer keeps the input. */
_Noreturn void fuzz_fail(const char *format, ...) HYDRA_PRINTF(1, 2);

#define require(condition)                                                                         \
    ((condition) ? (void)0 : fuzz_fail("%s:%d: not true: %s", __FILE__, __LINE__, #condition))

void require_same(slice first, slice second);

/* A refusal of input has one of the documented codes, and a message that is fit to show. */
void require_refusal(const hydra_status *status);

#endif
