/* Writing a guest's initrd and overlay, so that a node needs neither cpio nor qemu-img. */
#include "node/guest/runner/machine_files.h"

#include <endian.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cluster/files.h"
#include "cluster/program/image.h"
#include "cluster/program/memory.h"
#include "node/guest/wire/wire.h"

/* The build makes these out of node/guest/agent. */
extern const unsigned char guest_agent_program[];
extern const size_t guest_agent_program_bytes;

bool copy_rest(int from, int to) {
    char piece[FRAME_MAX_BYTES];
    ssize_t size;
    while ((size = read(from, piece, sizeof piece)) > 0 && hy_write_all(to, piece, (size_t)size)) {
    }
    return size == 0;
}

static int create(const char *name) {
    return open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
}

static bool finish(int file, const char *name, bool ok, hydra_status *status) {
    ok = ok || hy_file_error(status, "write", name);
    return file >= 0 && (close(file) == 0 || hy_file_error(status, "write", name)) && ok;
}

/* ---- The initrd: the kernel unpacks one cpio archive after another ---- */

static bool align(int file) {
    static const char zeros[4] = {0};
    size_t over = (size_t)lseek(file, 0, SEEK_CUR) % sizeof zeros;
    return hy_write_all(file, zeros, over ? sizeof zeros - over : 0);
}

static bool add_member(int file, const char *name, mode_t mode, const void *data,
                       size_t size_bytes) {
    /* The inode, mode, owners, links, time, size, two devices, the name's size and a checksum. */
    char *header = format_text("070701%08X%08X%016X%08X%08X%08zX%032X%08zX%08X%s", 1U, mode, 0U, 1U,
                               0U, size_bytes, 0U, strlen(name) + 1, 0U, name);
    bool ok = align(file) && hy_write_all(file, header, strlen(header) + 1) && align(file) &&
              hy_write_all(file, data, size_bytes);
    free(header);
    return ok;
}

static bool add_file(int file, const char *name) {
    int source = open(name, O_RDONLY | O_CLOEXEC);
    bool ok = source >= 0 && copy_rest(source, file);
    return source >= 0 && close(source) == 0 && ok;
}

bool initrd_create(const char *name, const char *images_own, hydra_status *status) {
    int file = create(name);
    bool ok = file >= 0 && (!images_own || add_file(file, images_own)) &&
              add_member(file, AGENT_NAME, S_IFREG | S_IRWXU, guest_agent_program,
                         guest_agent_program_bytes) &&
              add_member(file, "TRAILER!!!", 0, "", 0);
    return finish(file, name, ok, status);
}

/* ---- The overlay: qcow2, version 2 ---- */

#define CLUSTER_BITS 16
#define CLUSTER_BYTES (INT64_C(1) << CLUSTER_BITS)
#define BYTES_PER_TOP_ENTRY (CLUSTER_BYTES / (int64_t)sizeof(uint64_t) * CLUSTER_BYTES)

enum {
    HEADER_CLUSTER,
    COUNT_TABLE_CLUSTER,
    COUNT_BLOCK_CLUSTER,
    TOP_TABLE_CLUSTER,
    CLUSTER_COUNT
};

_Static_assert(IMAGE_MAX_DISK_BYTES / BYTES_PER_TOP_ENTRY * sizeof(uint64_t) <= CLUSTER_BYTES,
               "the top table has one cluster");

/* Big-endian. */
typedef struct qcow2_header {
    uint32_t magic;
    uint32_t version;
    uint64_t backing_file_offset;
    uint32_t backing_file_size;
    uint32_t cluster_bits;
    uint64_t disk_bytes;
    uint32_t encryption;
    uint32_t top_table_entries;
    uint64_t top_table_offset;
    uint64_t count_table_offset;
    uint32_t count_table_clusters;
    uint32_t snapshot_count;
    uint64_t snapshots_offset;
} qcow2_header;

static bool put(int file, int cluster, const void *data, size_t size_bytes) {
    return lseek(file, cluster * CLUSTER_BYTES, SEEK_SET) >= 0 &&
           hy_write_all(file, data, size_bytes);
}

bool overlay_create(const char *name, int64_t disk_bytes, hydra_status *status) {
    int64_t top_entries = (disk_bytes + BYTES_PER_TOP_ENTRY - 1) / BYTES_PER_TOP_ENTRY;
    qcow2_header header = {
        .magic = htobe32(QCOW2_MAGIC),
        .version = htobe32(2),
        .cluster_bits = htobe32(CLUSTER_BITS),
        .disk_bytes = htobe64((uint64_t)disk_bytes),
        .top_table_entries = htobe32((uint32_t)top_entries),
        .top_table_offset = htobe64(TOP_TABLE_CLUSTER * CLUSTER_BYTES),
        .count_table_offset = htobe64(COUNT_TABLE_CLUSTER * CLUSTER_BYTES),
        .count_table_clusters = htobe32(1),
    };
    uint64_t block_offset = htobe64(COUNT_BLOCK_CLUSTER * CLUSTER_BYTES);
    uint16_t counts[CLUSTER_COUNT];
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        counts[i] = htobe16(1);
    }
    int file = create(name);
    bool ok = file >= 0 && put(file, HEADER_CLUSTER, &header, sizeof header) &&
              put(file, COUNT_TABLE_CLUSTER, &block_offset, sizeof block_offset) &&
              put(file, COUNT_BLOCK_CLUSTER, counts, sizeof counts) &&
              ftruncate(file, CLUSTER_COUNT * CLUSTER_BYTES) == 0;
    return finish(file, name, ok, status);
}

bool overlay_check(const char *name, hydra_status *status) {
    int file = open(name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    if (file < 0) {
        return hy_file_error(status, "read", name);
    }
    bool ok = image_inspect_qcow2(file, name, &(int64_t){0}, status);
    close(file);
    return ok;
}
