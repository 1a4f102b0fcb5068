/* Writing archives: libarchive makes the tar, which goes through zstd to the sink. */
#include "cluster/archive/pack.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zstd.h>

#include "cluster/archive/ignore.h"

#define READ_BYTES (128 * 1024)
#define PAGE_BYTES 4096

/* On AMD's Zen 3 a read() into the first bytes of a page, where malloc() puts it, is very slow. */
typedef struct read_buffer {
    uint8_t padding[PAGE_BYTES / 2];
    uint8_t data[READ_BYTES + PAGE_BYTES / 2];
} read_buffer;

struct packer {
    struct archive *tar;
    struct archive_entry *header;
    ZSTD_CCtx *compressor;
    ZSTD_outBuffer piece;
    archive_sink sink;
    hydra_status failure; /* once it is set, the sink gets no more */
    archive_tally tally;
    const pack_item *item;
    read_buffer *contents;
};

static bool write_to_descriptor(const void *data, size_t size_bytes, void *fd,
                                hydra_status *status) {
    return hy_write_all(*(int *)fd, data, size_bytes) ||
           hy_file_error(status, "write", "the archive");
}

archive_sink hy_descriptor_sink(int *fd) {
    return (archive_sink){write_to_descriptor, fd};
}

/* ---- Compressing ---- */

static bool compress(packer *packer, ZSTD_inBuffer input, ZSTD_EndDirective directive) {
    ZSTD_outBuffer *piece = &packer->piece;
    for (bool is_done = false; !is_done;) {
        size_t left = ZSTD_compressStream2(packer->compressor, piece, &input, directive);
        if (ZSTD_isError(left)) {
            return hydra_status_set(&packer->failure, HYDRA_RESOURCE_EXHAUSTED,
                                    "cannot compress: %s", ZSTD_getErrorName(left));
        }
        is_done = directive == ZSTD_e_end ? left == 0 : input.pos == input.size;
        if (piece->pos == piece->size || (is_done && directive == ZSTD_e_end)) {
            if (!packer->sink.write(piece->dst, piece->pos, packer->sink.context,
                                    &packer->failure)) {
                return false;
            }
            piece->pos = 0;
        }
    }
    return true;
}

static la_ssize_t on_tar_bytes(struct archive *tar, void *context, const void *data, size_t size) {
    (void)tar;
    packer *packer = context;
    bool ok = packer->failure.code == HYDRA_OK &&
              compress(packer, (ZSTD_inBuffer){data, size, 0}, ZSTD_e_continue);
    return ok ? (la_ssize_t)size : -1;
}

static bool explain_failure(packer *packer, hydra_status *status) {
    if (packer->failure.code != HYDRA_OK) {
        return hydra_status_set(status, packer->failure.code, "%s", packer->failure.message);
    }
    const char *cause = archive_error_string(packer->tar);
    return hydra_status_set(status, HYDRA_INTERNAL, "cannot write the archive: %s",
                            cause ? cause : "libarchive failed");
}

/* ---- Entries ---- */

static bool write_header(packer *packer, int64_t size_bytes, hydra_status *status) {
    archive_entry_set_size(packer->header, size_bytes);
    return hy_archive_count(&packer->tally, 1, size_bytes, status) &&
           (archive_write_header(packer->tar, packer->header) >= ARCHIVE_WARN ||
            explain_failure(packer, status));
}

/* Fills the buffer, unless the file ends first. */
static ssize_t read_contents(packer *packer, int fd) {
    size_t filled = 0;
    while (filled < READ_BYTES) {
        ssize_t size = read(fd, packer->contents->data + filled, READ_BYTES - filled);
        if (size == 0) {
            break;
        }
        if (size < 0 && errno != EINTR) {
            return -1;
        }
        filled += size > 0 ? (size_t)size : 0;
    }
    return (ssize_t)filled;
}

/* A small file is read before its size is believed, which those in /proc and /sys misstate. */
static bool write_contents(packer *packer, const tree_entry *entry, int fd, hydra_status *status) {
    ssize_t size = read_contents(packer, fd);
    if (size < 0) {
        return hy_file_error(status, "read", entry->shown);
    }
    int64_t left = size < READ_BYTES ? size : entry->facts.st_size;
    if (size == READ_BYTES && left < size) {
        return hydra_status_set(status, HYDRA_ABORTED, "%s holds more than its size says",
                                entry->shown);
    }
    if (!write_header(packer, left, status)) {
        return false;
    }
    while (left > 0 && size > 0) {
        size = size < left ? size : left;
        if (archive_write_data(packer->tar, packer->contents->data, (size_t)size) != size) {
            return explain_failure(packer, status);
        }
        left -= size;
        size = left > 0 ? read_contents(packer, fd) : 0;
    }
    if (size < 0) {
        return hy_file_error(status, "read", entry->shown);
    }
    return left == 0 ||
           hydra_status_set(status, HYDRA_ABORTED, "%s shrank while it was read", entry->shown);
}

static bool write_file(packer *packer, const tree_entry *entry, hydra_status *status) {
    int links = !entry->name[0] && packer->item->follows_link ? 0 : O_NOFOLLOW;
    int fd = openat(entry->parent, entry->leaf, O_RDONLY | O_NONBLOCK | O_CLOEXEC | links);
    if (fd < 0) {
        return hy_file_error(status, "read", entry->shown);
    }
    bool ok = write_contents(packer, entry, fd, status);
    close(fd);
    return ok;
}

static bool write_link(packer *packer, const tree_entry *entry, hydra_status *status) {
    path target = {0};
    if (readlinkat(entry->parent, entry->leaf, target.text, sizeof target.text - 1) < 0) {
        return hy_file_error(status, "read", entry->shown);
    }
    archive_entry_copy_symlink(packer->header, target.text);
    return write_header(packer, 0, status);
}

static bool write_entry(packer *packer, const tree_entry *entry, const char *name,
                        hydra_status *status) {
    mode_t mode = entry->facts.st_mode;
    archive_entry_clear(packer->header);
    archive_entry_copy_pathname(packer->header, name);
    archive_entry_set_mode(packer->header, mode & (S_IFMT | PERMISSION_BITS));
    switch (mode & S_IFMT) {
    case S_IFREG:
        return write_file(packer, entry, status);
    case S_IFLNK:
        return write_link(packer, entry, status);
    case S_IFDIR:
        return write_header(packer, 0, status);
    default:
        return hydra_status_set(
            status, HYDRA_INVALID_ARGUMENT, "cannot send %s: it is a socket, a pipe or a device%s",
            entry->shown, packer->item->ignored ? " (list it in .hydraignore)" : "");
    }
}

static bool is_left_out(const pack_item *item, const tree_entry *entry, bool is_directory) {
    const char *prefix = item->skipped_prefix;
    return (is_directory && prefix && !strncmp(entry->leaf, prefix, strlen(prefix))) ||
           (item->ignored && hy_ignore_matches(item->ignored, entry->name, is_directory));
}

static tree_step add_entry(const tree_entry *entry, void *context, hydra_status *status) {
    packer *packer = context;
    const pack_item *item = packer->item;
    bool is_directory = S_ISDIR(entry->facts.st_mode);
    if (entry->name[0] && is_left_out(item, entry, is_directory)) {
        return TREE_SKIP;
    }
    path joined;
    path name;
    if (!hy_path_format(&joined, status, "%s/%s", item->name[0] ? item->name : ".", entry->name) ||
        !hy_entry_name_clean(joined.text, &name, status)) {
        return TREE_FAIL;
    }
    if (!name.text[0] && !is_directory) {
        hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "%s needs a name", entry->shown);
        return TREE_FAIL;
    }
    if (!name.text[0] || write_entry(packer, entry, name.text, status)) {
        return TREE_ENTER;
    }
    if (!item->first_omission || packer->failure.code != HYDRA_OK) {
        return TREE_FAIL;
    }
    if (item->first_omission->code == HYDRA_OK) {
        *item->first_omission = *status;
    }
    return TREE_SKIP;
}

bool hy_packer_add(packer *packer, const pack_item *item, hydra_status *status) {
    packer->item = item;
    tree_visitor visitor = {
        .visit = add_entry, .context = packer, .follows_root = item->follows_link};
    return hy_tree_walk(item->parent, item->path, &visitor, status);
}

/* ---- The archive ---- */

static bool start(packer *packer, pack_effort effort) {
    packer->tar = archive_write_new();
    packer->header = archive_entry_new();
    packer->compressor = ZSTD_createCCtx();
    packer->contents = aligned_alloc(PAGE_BYTES, sizeof *packer->contents);
    packer->piece = (ZSTD_outBuffer){malloc(ARCHIVE_PIECE_BYTES), ARCHIVE_PIECE_BYTES, 0};
    ZSTD_CCtx *compressor = packer->compressor;
    return packer->tar && packer->header && compressor && packer->contents && packer->piece.dst &&
           !ZSTD_isError(ZSTD_CCtx_setParameter(compressor, ZSTD_c_compressionLevel, effort)) &&
           !ZSTD_isError(ZSTD_CCtx_setParameter(compressor, ZSTD_c_checksumFlag, 1)) &&
           archive_write_set_format_gnutar(packer->tar) == ARCHIVE_OK &&
           archive_write_set_bytes_per_block(packer->tar, 0) == ARCHIVE_OK &&
           archive_write_open(packer->tar, packer, NULL, on_tar_bytes, NULL) == ARCHIVE_OK;
}

static bool finish(packer *packer, hydra_status *status) {
    return (archive_write_close(packer->tar) == ARCHIVE_OK && packer->failure.code == HYDRA_OK &&
            compress(packer, (ZSTD_inBuffer){0}, ZSTD_e_end)) ||
           explain_failure(packer, status);
}

bool hy_pack(archive_filler *fill, const void *context, pack_effort effort, archive_sink sink,
             hydra_status *status) {
    packer packer = {.sink = sink};
    bool ok = (start(&packer, effort) || hy_out_of_memory(status)) &&
              fill(&packer, context, status) && finish(&packer, status);
    packer.failure.code = HYDRA_CANCELLED;
    if (packer.tar) {
        archive_write_close(packer.tar); /* after a failure, freeing alone leaks */
        archive_write_free(packer.tar);
    }
    archive_entry_free(packer.header);
    ZSTD_freeCCtx(packer.compressor);
    free(packer.contents);
    free(packer.piece.dst);
    return ok;
}
