/* The rules for a Process and its Outcome. */
#include "cluster/program/process.h"

#include <string.h>

#include "cluster/program/memory.h"

bool bytes_hold_nul(ProtobufCBinaryData bytes) {
    return bytes.len > 0 && memchr(bytes.data, '\0', bytes.len) != NULL;
}

static bool refuse(hydra_status *status, const char *cause) {
    return hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "%s", cause);
}

static bool is_variable(ProtobufCBinaryData pair) {
    return pair.len > 0 && pair.data[0] != '=' && memchr(pair.data, '=', pair.len) &&
           !bytes_hold_nul(pair);
}

bool process_check(const Hydra__V1__Process *process, hydra_status *status) {
    if (!process || process->n_arguments == 0) {
        return refuse(status, "the command is empty: name a program to run");
    }
    for (size_t i = 0; i < process->n_arguments; i++) {
        if (bytes_hold_nul(process->arguments[i])) {
            return refuse(status, "an argument holds a NUL, which no program can be given");
        }
    }
    for (size_t i = 0; i < process->n_environment; i++) {
        if (!is_variable(process->environment[i])) {
            return refuse(status, "an environment variable must be NAME=VALUE, with no NUL");
        }
    }
    ProtobufCBinaryData directory = process->directory;
    if (directory.len > 0 && (directory.data[0] != '/' || bytes_hold_nul(directory))) {
        return refuse(status, "the directory must be an absolute path, with no NUL");
    }
    if (process->timeout_ms < 0 || process->timeout_ms > PROCESS_MAX_TIMEOUT_MS) {
        return refuse(status, "timeout_ms must be from 0 to 10^12");
    }
    if (hydra__v1__process__get_packed_size(process) > PROCESS_MAX_BYTES) {
        return refuse(status, "the command and its environment are larger than 2 MiB");
    }
    return true;
}

bool outcome_succeeded(const Hydra__V1__Outcome *outcome) {
    return outcome->kind == HYDRA__V1__OUTCOME__KIND__EXITED && outcome->code == 0;
}

Hydra__V1__Outcome outcome_with_reason(Hydra__V1__Outcome__Kind kind, const char *reason) {
    Hydra__V1__Outcome outcome = HYDRA__V1__OUTCOME__INIT;
    outcome.kind = kind;
    outcome.reason = (char *)reason;
    return outcome;
}

char *outcome_describe(const Hydra__V1__Outcome *outcome) {
    switch (outcome->kind) {
    case HYDRA__V1__OUTCOME__KIND__EXITED:
        return format_text("exited with status %d", outcome->code);
    case HYDRA__V1__OUTCOME__KIND__SIGNALLED:
        return format_text("killed by signal %d (%s)", outcome->code, strsignal(outcome->code));
    case HYDRA__V1__OUTCOME__KIND__TIMED_OUT:
        return copy_text("timed out");
    case HYDRA__V1__OUTCOME__KIND__KIND_UNSPECIFIED:
    case HYDRA__V1__OUTCOME__KIND__UNKNOWN:
        return format_text("outcome unknown: %s", outcome->reason);
    default:
        return copy_text(outcome->reason);
    }
}
