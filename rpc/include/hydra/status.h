/* How calls end and functions fail: gRPC's status codes, with a message for people. */
#ifndef HYDRA_STATUS_H
#define HYDRA_STATUS_H

#include <hydra/base.h>

HYDRA_BEGIN_DECLARATIONS

typedef enum hydra_code {
    HYDRA_OK = 0,
    HYDRA_CANCELLED = 1,
    HYDRA_UNKNOWN = 2,
    HYDRA_INVALID_ARGUMENT = 3,
    HYDRA_DEADLINE_EXCEEDED = 4,
    HYDRA_NOT_FOUND = 5,
    HYDRA_ALREADY_EXISTS = 6,
    HYDRA_PERMISSION_DENIED = 7,
    HYDRA_RESOURCE_EXHAUSTED = 8,
    HYDRA_FAILED_PRECONDITION = 9,
    HYDRA_ABORTED = 10,
    HYDRA_OUT_OF_RANGE = 11,
    HYDRA_UNIMPLEMENTED = 12,
    HYDRA_INTERNAL = 13,
    HYDRA_UNAVAILABLE = 14,
    HYDRA_DATA_LOSS = 15,
    HYDRA_UNAUTHENTICATED = 16,
} hydra_code;

#define HYDRA_STATUS_MESSAGE_SIZE 512

/*
 * The caller supplies a status and never has to free it. Every `hydra_status *` that a function
 * writes to may be NULL. A failure always fills it in. A call that succeeds sets it to HYDRA_OK;
 * other functions that succeed may leave it untouched, so test their result.
 */
typedef struct hydra_status {
    hydra_code code;
    char message[HYDRA_STATUS_MESSAGE_SIZE]; /* a longer one is cut between UTF-8 characters */
} hydra_status;

/* "NOT_FOUND" for HYDRA_NOT_FOUND, and so on. The string is static. */
HYDRA_API const char *hydra_code_name(hydra_code code);

/*
 * Fills in `status` and returns false, so that `return hydra_status_set(...)` reports a failure.
 * The arguments may include status->message, to add context to it.
 */
HYDRA_API bool hydra_status_set(hydra_status *status, hydra_code code, const char *format, ...)
    HYDRA_PRINTF(3, 4);

/* The library never prints. What no caller could be told goes to a callback, on any thread. */
typedef enum hydra_log_level {
    HYDRA_LOG_DEBUG,
    HYDRA_LOG_INFO,
    HYDRA_LOG_WARNING,
    HYDRA_LOG_ERROR,
} hydra_log_level;

typedef void hydra_log_callback(hydra_log_level level, const char *message, void *context);

HYDRA_END_DECLARATIONS

#endif
