/* Undoing the compression of a result's output files. */
#include "manager/portal/expansion.h"

#include <zstd.h>

#include "cluster/archive/format.h"
#include "cluster/program/memory.h"

/* 8 MiB, which is more than a node's own archives ever need. */
#define MOST_WINDOW_BITS 23

struct expansion {
    store *store;
    const task_output *output;
    int64_t offset_bytes;
    ZSTD_DCtx *decompressor;
    bool is_whole;
    ZSTD_inBuffer packed;
    ZSTD_outBuffer piece;
    uint8_t packed_bytes[ARCHIVE_PIECE_BYTES];
    uint8_t piece_bytes[ARCHIVE_PIECE_BYTES];
};

expansion *expansion_create(store *store, const task_output *output) {
    expansion *expansion = allocate(1, sizeof *expansion);
    expansion->store = store;
    expansion->output = output;
    expansion->decompressor = must(ZSTD_createDCtx());
    ZSTD_DCtx_setParameter(expansion->decompressor, ZSTD_d_windowLogMax, MOST_WINDOW_BITS);
    expansion->is_whole = output->size_bytes[OUTPUT_FILES] == 0;
    expansion->piece = (ZSTD_outBuffer){expansion->piece_bytes, sizeof expansion->piece_bytes, 0};
    return expansion;
}

void expansion_destroy(expansion *expansion) {
    if (expansion) {
        ZSTD_freeDCtx(expansion->decompressor);
        free(expansion);
    }
}

static bool read_more(expansion *expansion, hydra_status *status) {
    int64_t left = expansion->output->size_bytes[OUTPUT_FILES] - expansion->offset_bytes;
    ProtobufCBinaryData into = {left < ARCHIVE_PIECE_BYTES ? (size_t)left : ARCHIVE_PIECE_BYTES,
                                expansion->packed_bytes};
    if (left > 0 && !store_read_output(expansion->store, expansion->output, OUTPUT_FILES,
                                       expansion->offset_bytes, into, status)) {
        return false;
    }
    expansion->offset_bytes += (int64_t)into.len;
    expansion->packed = (ZSTD_inBuffer){into.data, into.len, 0};
    return true;
}

static bool expand_more(expansion *expansion, hydra_status *status) {
    ZSTD_inBuffer *packed = &expansion->packed;
    if (packed->pos == packed->size && !read_more(expansion, status)) {
        return false;
    }
    size_t wanted = ZSTD_decompressStream(expansion->decompressor, &expansion->piece, packed);
    expansion->is_whole = wanted == 0;
    bool is_cut_short = wanted > 0 && packed->size == 0 && expansion->piece.pos == 0;
    return !(ZSTD_isError(wanted) || is_cut_short) ||
           hydra_status_set(status, HYDRA_DATA_LOSS, "the archive of output files is damaged: %s",
                            ZSTD_isError(wanted) ? ZSTD_getErrorName(wanted) : "it is cut short");
}

bool expansion_peek(expansion *expansion, ProtobufCBinaryData *piece, hydra_status *status) {
    while (expansion->piece.pos == 0 && !expansion->is_whole) {
        if (!expand_more(expansion, status)) {
            return false;
        }
    }
    *piece = (ProtobufCBinaryData){expansion->piece.pos, expansion->piece_bytes};
    return true;
}

void expansion_advance(expansion *expansion) {
    expansion->piece.pos = 0;
}
