/* The MPI functions that the library exports, each of which hands its call to a manner. */
#include <stdio.h>
#include <unistd.h>

#include "node/ranks/recording/library/library.h"

#define EXPORTED __attribute__((visibility("default")))
#define EXIT_NO_SUCH_FUNCTION 127 /* as the dynamic linker's is */

#define INITIALIZING record_initializing
#define FINALIZING record_finalizing
#define POINT_TO_POINT record_point_to_point
#define PREPARING record_preparing
#define STARTING record_starting
#define CANCELLING record_cancelling
#define FREEING record_freeing
#define COMPLETING record_completing
#define COLLECTIVE record_collective
#define NAMING record_naming
#define TIMED record_timed

#define DESCRIBE(name, ...) [CALL_##name] = {.manner = __VA_ARGS__},
static const shape shapes[CALL_COUNT] = {EACH_CALL(DESCRIBE, DESCRIBE)};

#define PARAMETERS                                                                                 \
    word a, word b, word c, word d, word e, word f, word g, word h, word i, word j, word k, word l

int call_forward(const call *call) {
    const word *words = call->arguments;
    int (*function)(PARAMETERS) = call->function;
    return function(words[0], words[1], words[2], words[3], words[4], words[5], words[6], words[7],
                    words[8], words[9], words[10], words[11]);
}

static int intercept(call *call, _Atomic(word) *function, const char *name) {
    call->function = atomic_load_explicit(function, memory_order_relaxed);
    if (!call->function) {
        *function = call->function = find_function(name);
    }
    if (!call->function) {
        fprintf(stderr, "hydra: the program calls %s, which none of its libraries has\n", name);
        _exit(EXIT_NO_SUCH_FUNCTION);
    }
    call->shape = &shapes[call->number];
    if (!journal && call->shape->manner != record_initializing) {
        return call_forward(call);
    }
    return call->shape->manner(call);
}

/* The label gives it MPI's name without the types that mpi.h declares for that. */
#define EXPORT(symbol, its_number, is_wide)                                                        \
    EXPORTED int exported_##symbol(PARAMETERS) __asm__(#symbol);                                   \
    int exported_##symbol(PARAMETERS) {                                                            \
        static _Atomic(word) function;                                                             \
        call call = {.arguments = {a, b, c, d, e, f, g, h, i, j, k, l},                            \
                     .number = (its_number),                                                       \
                     .has_wide_counts = (is_wide),                                                 \
                     .site = (uintptr_t)__builtin_return_address(0)};                              \
        return intercept(&call, &function, #symbol);                                               \
    }

#define EXPORT_ONE(name, ...) EXPORT(MPI_##name, CALL_##name, false)
#if UINTPTR_MAX > UINT32_MAX
#define EXPORT_BOTH(name, ...) EXPORT_ONE(name) EXPORT(MPI_##name##_c, CALL_##name, true)
#else
#define EXPORT_BOTH EXPORT_ONE /* a wide count would take two words */
#endif
EACH_CALL(EXPORT_ONE, EXPORT_BOTH)

/* A program built with -fsanitize=address would refuse to start with anything preloaded. */
EXPORTED const char *__asan_default_options(void) {
    return "verify_asan_link_order=0";
}
