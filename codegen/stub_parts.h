/* The templates of the types and functions that a method gets. */
#ifndef HYDRA_CODEGEN_STUB_PARTS_H
#define HYDRA_CODEGEN_STUB_PARTS_H

#include <stddef.h>

typedef enum call_kinds {
    UNARY = 1,
    SERVER_STREAMING = 2,
    CLIENT_STREAMING = 4,
    BIDIRECTIONAL = 8,

    ONE_REPLY = UNARY | CLIENT_STREAMING,
    REQUEST_STREAM = CLIENT_STREAMING | BIDIRECTIONAL,
    REPLY_STREAM = SERVER_STREAMING | BIDIRECTIONAL,
    ANY_STREAM = REQUEST_STREAM | REPLY_STREAM,
    ANY_KIND = UNARY | ANY_STREAM,
} call_kinds;

/* One global name. A public function has a comment, a signature and a body. */
typedef struct stub_part {
    const char *name;
    call_kinds kinds; /* the methods that get it */
    const char *comment;
    const char *signature;
    const char *attribute; /* follows the signature in the header */
    const char *body;
    const char *in_header; /* any other text */
    const char *in_source;
} stub_part;

/* stubs.c defines the variables that they use. */
extern const stub_part stub_parts[];
extern const size_t stub_part_count;

#endif
