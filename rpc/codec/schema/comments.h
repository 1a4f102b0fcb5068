/* The comments that a .proto file has on its definitions. */
#ifndef HYDRA_CODEC_SCHEMA_COMMENTS_H
#define HYDRA_CODEC_SCHEMA_COMMENTS_H

#include "rpc/codec/schema/schema.h"

typedef Google__Protobuf__SourceCodeInfo__Location source_location;

/* The parts of a symbol that are not symbols, by their field numbers in descriptor.proto. */
typedef enum symbol_part {
    PART_WHOLE = 0,
    PART_FIELD = 2,
    PART_ENUM_VALUE = 2,
    PART_ONEOF = 8,
} symbol_part;

/* The location, with its comments, of a symbol or of the `index`th of its parts. May be NULL. */
const source_location *hy_comments_find(const symbol *owner, symbol_part part, size_t index);

#endif
