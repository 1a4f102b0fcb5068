/* Building the parts of a report, each string and message in an allocation of its own. */
#ifndef HYDRA_NODE_RANKS_DEBUGGER_PARTS_H
#define HYDRA_NODE_RANKS_DEBUGGER_PARTS_H

#include "hydra/v1/ranks.pb-c.h"
#include "node/ranks/debugger/mi.h"

#define PART_MAX_TEXT_BYTES 4096

/* An empty message, for part_free(). */
void *part_create(const ProtobufCMessageDescriptor *type);

/* With all that it holds. Accepts NULL. */
void part_free(void *message);

/* Any bytes as printable UTF-8, cut to PART_MAX_TEXT_BYTES. For free(). */
char *part_text(const char *text);

/* Of one of gdb's frames or breakpoint locations. */
Hydra__V1__Place *part_place(const mi_value *where);

#endif
