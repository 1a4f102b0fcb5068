/* Drafts. What comes in order is hashed as it is written, and the rest is read back at the end. */
#include "node/cache/draft.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cluster/multicast/packet.h"
#include "cluster/program/memory.h"

#define HASH_STEP_BYTES (256 * 1024)
#define WORD_BLOCKS 64

struct draft {
    char *name; /* NULL once it is kept */
    int fd;
    int64_t size_bytes;

    uint64_t *present; /* a bit for each block */
    uint32_t block_count;
    uint32_t missing_count;
    uint32_t first_missing;

    hasher hasher;
    int64_t hashed_bytes;
};

draft *draft_create(const char *name, int64_t size_bytes, hydra_status *status) {
    int fd = open(name, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd < 0) {
        hy_file_error(status, "write", name);
        return NULL;
    }
    uint32_t block_count = blocks_in(size_bytes);
    draft *draft = allocate(1, sizeof *draft);
    *draft = (struct draft){
        .name = copy_text(name),
        .fd = fd,
        .size_bytes = size_bytes,
        .present = allocate(block_count / WORD_BLOCKS + 1, sizeof(uint64_t)),
        .block_count = block_count,
        .missing_count = block_count,
    };
    return draft;
}

void draft_destroy(draft *draft) {
    if (!draft) {
        return;
    }
    close(draft->fd);
    if (draft->name) {
        unlink(draft->name);
    }
    hy_hasher_reset(&draft->hasher);
    free(draft->present);
    free(draft->name);
    free(draft);
}

/* ---- Blocks ---- */

int64_t draft_size_bytes(const draft *draft) {
    return draft->size_bytes;
}

uint32_t draft_missing_blocks(const draft *draft) {
    return draft->missing_count;
}

bool draft_has_block(const draft *draft, uint32_t block) {
    return draft->present[block / WORD_BLOCKS] >> (block % WORD_BLOCKS) & 1;
}

/* The first block from `block` on that is not as `is_present` says, or else the count of blocks. */
static uint32_t skip_blocks(const draft *draft, uint32_t block, bool is_present) {
    uint64_t uniform = is_present ? UINT64_MAX : 0;
    while (block < draft->block_count && draft_has_block(draft, block) == is_present) {
        bool is_uniform = draft->present[block / WORD_BLOCKS] == uniform;
        block += is_uniform ? WORD_BLOCKS - block % WORD_BLOCKS : 1;
    }
    return block < draft->block_count ? block : draft->block_count;
}

static int64_t start_of(const draft *draft, uint32_t block) {
    return block < draft->block_count ? (int64_t)block * BLOCK_BYTES : draft->size_bytes;
}

size_t draft_list_gaps(const draft *draft, Hydra__V1__ByteRange *gaps, size_t most) {
    size_t count = 0;
    for (uint32_t first = draft->first_missing; first < draft->block_count && count < most;) {
        uint32_t end = skip_blocks(draft, first, false);
        Hydra__V1__ByteRange *gap = &gaps[count++];
        hydra__v1__byte_range__init(gap);
        gap->offset_bytes = start_of(draft, first);
        gap->size_bytes = start_of(draft, end) - gap->offset_bytes;
        first = skip_blocks(draft, end, true);
    }
    return count;
}

static void note_written(draft *draft, int64_t start_bytes, int64_t end_bytes) {
    uint32_t end =
        end_bytes == draft->size_bytes ? draft->block_count : (uint32_t)(end_bytes / BLOCK_BYTES);
    for (uint32_t block = (uint32_t)(start_bytes / BLOCK_BYTES); block < end; block++) {
        draft->missing_count -= !draft_has_block(draft, block);
        draft->present[block / WORD_BLOCKS] |= UINT64_C(1) << (block % WORD_BLOCKS);
    }
    draft->first_missing = skip_blocks(draft, draft->first_missing, true);
}

/* ---- Bytes ---- */

static void hash(draft *draft, const uint8_t *data, size_t size_bytes) {
    if (!hy_hasher_add(&draft->hasher, data, size_bytes, NULL)) {
        out_of_memory();
    }
    draft->hashed_bytes += (int64_t)size_bytes;
}

bool draft_write(draft *draft, int64_t offset_bytes, ProtobufCBinaryData data,
                 hydra_status *status) {
    int64_t end_bytes = offset_bytes + (int64_t)data.len;
    int64_t at = offset_bytes > draft->hashed_bytes ? offset_bytes : draft->hashed_bytes;
    while (at < end_bytes) {
        const uint8_t *rest = data.data + (at - offset_bytes);
        ssize_t size = pwrite(draft->fd, rest, (size_t)(end_bytes - at), at);
        if (size < 0) {
            return hy_file_error(status, "write", draft->name);
        }
        if (at == draft->hashed_bytes) {
            hash(draft, rest, (size_t)size);
        }
        at += size;
    }
    note_written(draft, offset_bytes, end_bytes);
    return true;
}

bool draft_hash_some(draft *draft, hydra_digest *digest, hydra_status *status) {
    if (draft->hashed_bytes == draft->size_bytes) {
        return hy_hasher_finish(&draft->hasher, digest, status);
    }
    uint8_t *data = must(malloc(HASH_STEP_BYTES));
    errno = EIO; /* for a file that something has cut short */
    ssize_t size = pread(draft->fd, data, HASH_STEP_BYTES, draft->hashed_bytes);
    bool ok = size > 0 || hy_file_error(status, "read", draft->name);
    if (ok) {
        hash(draft, data, (size_t)size);
    }
    free(data);
    return ok;
}

/* It is not synced: whoever finds it damaged after a crash removes it, and it is fetched again. */
bool draft_keep(draft *draft, const char *name, hydra_status *status) {
    if (rename(draft->name, name) != 0) {
        return hy_file_error(status, "write", draft->name);
    }
    free(draft->name);
    draft->name = NULL;
    return true;
}
