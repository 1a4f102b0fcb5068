/* What an order must be like before any of its text goes to gdb. */
#ifndef HYDRA_NODE_RANKS_DEBUGGER_ORDER_CHECK_H
#define HYDRA_NODE_RANKS_DEBUGGER_ORDER_CHECK_H

#include <hydra/status.h>

#include "hydra/v1/ranks.pb-c.h"

#define ORDER_MAX_TEXT_BYTES 1024
#define ORDER_MAX_WAIT_MS 60000

bool order_check(const Hydra__V1__RankOrder *order, hydra_status *status);

#endif
