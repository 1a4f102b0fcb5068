/* What an order must be like before any of its text goes to gdb. */
#include "node/ranks/debugger/order_check.h"

#include <string.h>

static bool refuse(hydra_status *status, const char *cause) {
    return hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "%s", cause);
}

static bool check_text(const char *text, const char *what, hydra_status *status) {
    if (strlen(text) > ORDER_MAX_TEXT_BYTES) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "%s is longer than %d bytes", what,
                                ORDER_MAX_TEXT_BYTES);
    }
    for (const char *at = text; *at; at++) {
        if ((unsigned char)*at < ' ' || *at == '\x7f') {
            return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                    "%s must be one line, with no control character", what);
        }
    }
    return true;
}

/* All of gdb's functions start so, and $_shell() in its later versions runs a command. */
static bool check_expression(const char *text, const char *what, hydra_status *status) {
    return check_text(text, what, status) &&
           (!strstr(text, "$_") ||
            hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                             "%s may not use gdb's own functions and variables, which start "
                             "with \"$_\"",
                             what));
}

static bool check_location(const Hydra__V1__Location *location, hydra_status *status) {
    bool is_line = location && location->file[0] && location->line > 0 && !location->function[0];
    bool is_function = location && location->function[0] && location->line == 0;
    if (!is_line && !is_function) {
        return refuse(status, "a breakpoint needs a file and a line, or a function");
    }
    return check_text(location->file, "a file's name", status) &&
           check_expression(location->function, "a function's name", status);
}

bool order_check(const Hydra__V1__RankOrder *order, hydra_status *status) {
    if (order->wait_ms < 0 || order->wait_ms > ORDER_MAX_WAIT_MS) {
        return hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "wait_ms must be from 0 to %d",
                                ORDER_MAX_WAIT_MS);
    }
    if (order->frame < 0) {
        return refuse(status, "frames are numbered from 0");
    }
    switch (order->kind) {
    case HYDRA__V1__RANK_ORDER__KIND__LOOK:
    case HYDRA__V1__RANK_ORDER__KIND__STACK:
    case HYDRA__V1__RANK_ORDER__KIND__LOCALS:
    case HYDRA__V1__RANK_ORDER__KIND__REGISTERS:
    case HYDRA__V1__RANK_ORDER__KIND__LIST_SOURCES:
        return true;
    case HYDRA__V1__RANK_ORDER__KIND__ACT:
        return (order->action >= HYDRA__V1__RANK_ACTION__RUN &&
                order->action <= HYDRA__V1__RANK_ACTION__FINISH) ||
               refuse(status, "the action must be RUN, PAUSE, STEP, NEXT or FINISH");
    case HYDRA__V1__RANK_ORDER__KIND__SET_BREAKPOINT:
        return check_location(order->location, status) &&
               check_expression(order->expression, "a condition", status);
    case HYDRA__V1__RANK_ORDER__KIND__CLEAR_BREAKPOINT:
        return !order->location || check_location(order->location, status);
    case HYDRA__V1__RANK_ORDER__KIND__EVALUATE:
        return order->expression[0] ? check_expression(order->expression, "an expression", status)
                                    : refuse(status, "the expression is empty");
    case HYDRA__V1__RANK_ORDER__KIND__READ_SOURCE:
        return order->location && order->location->file[0]
                   ? check_text(order->location->file, "a file's name", status)
                   : refuse(status, "name the source file to read");
    default:
        return refuse(status, "the debugger does not know this kind of order");
    }
}
