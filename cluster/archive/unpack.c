/* Reading archives: Hydra's own through zstd and its checksum, and others' as libarchive can. */
#include "cluster/archive/unpack.h"

#include <archive.h>
#include <errno.h>
#include <locale.h>
#include <stdlib.h>
#include <unistd.h>
#include <zstd.h>

#include "cluster/archive/extract.h"
#include "cluster/archive/format.h"
#include "cluster/archive/tree.h"

#define READ_BYTES (128 * 1024)

/* 8 MiB, which is enough for zstd's levels up to 19. */
#define MAX_WINDOW_LOG 23

/* What may follow a tar's end: other tools pad it to a whole record. */
#define MAX_PADDING_BYTES (1024 * 1024)

typedef struct decompression {
    archive_source source;
    ZSTD_DCtx *state;
    ZSTD_inBuffer input;
    void *output;
    bool has_more;   /* the last output filled its buffer */
    bool is_checked; /* all so far has matched its checksum */
    bool source_ended;
    hydra_status failure;
} decompression;

static bool refill(decompression *stream) {
    const void *data = NULL;
    ssize_t size = stream->source.read(&data, stream->source.context, &stream->failure);
    stream->input = (ZSTD_inBuffer){data, size > 0 ? (size_t)size : 0, 0};
    stream->source_ended = size <= 0;
    if (size == 0 && !stream->is_checked) {
        hydra_status_set(&stream->failure, HYDRA_DATA_LOSS, "the archive is cut short");
    }
    return size > 0;
}

static la_ssize_t decompress(struct archive *reader, void *context, const void **data) {
    (void)reader;
    decompression *stream = context;
    ZSTD_outBuffer output = {stream->output, READ_BYTES, 0};
    while (output.pos == 0 && !stream->source_ended && stream->failure.code == HYDRA_OK &&
           (stream->has_more || stream->input.pos < stream->input.size || refill(stream))) {
        size_t wanted = ZSTD_decompressStream(stream->state, &output, &stream->input);
        if (ZSTD_isError(wanted)) {
            hydra_status_set(&stream->failure, HYDRA_DATA_LOSS, "the archive is damaged: %s",
                             ZSTD_getErrorName(wanted));
        }
        stream->is_checked = wanted == 0;
        stream->has_more = output.pos == output.size && !stream->is_checked;
    }
    *data = stream->output;
    return stream->failure.code == HYDRA_OK ? (la_ssize_t)output.pos : -1;
}

/* The checksum comes after the tar's last entry. */
static bool read_to_end(decompression *stream, hydra_status *status) {
    for (int64_t padding_bytes = 0; padding_bytes <= MAX_PADDING_BYTES;) {
        const void *data;
        la_ssize_t size = decompress(NULL, stream, &data);
        if (size <= 0) {
            return size == 0;
        }
        padding_bytes += size;
    }
    return hydra_status_set(status, HYDRA_DATA_LOSS, "the archive goes on after its end");
}

bool hy_unpack(archive_source source, const char *directory, hydra_status *status) {
    decompression stream = {
        .source = source, .state = ZSTD_createDCtx(), .output = malloc(READ_BYTES)};
    struct archive *reader = archive_read_new();
    bool is_ready =
        stream.state && stream.output && reader &&
        !ZSTD_isError(ZSTD_DCtx_setParameter(stream.state, ZSTD_d_windowLogMax, MAX_WINDOW_LOG)) &&
        archive_read_support_format_tar(reader) == ARCHIVE_OK;
    bool ok = (is_ready || hy_out_of_memory(status)) &&
              (archive_read_open(reader, &stream, NULL, decompress, NULL) == ARCHIVE_OK ||
               hy_archive_damaged(reader, status)) &&
              hy_extract(reader, directory, status) && read_to_end(&stream, status);
    if (stream.failure.code != HYDRA_OK) {
        ok = hydra_status_set(status, stream.failure.code, "%s", stream.failure.message);
    }
    archive_read_free(reader);
    free(stream.output);
    ZSTD_freeDCtx(stream.state);
    return ok;
}

/* ---- From a descriptor ---- */

static ssize_t read_descriptor(const void **data, void *context, hydra_status *status) {
    descriptor_source *source = context;
    ssize_t size;
    while ((size = read(source->fd, source->buffer, sizeof source->buffer)) < 0 && errno == EINTR) {
    }
    if (size < 0) {
        hy_file_error(status, "read", "the archive");
    }
    *data = source->buffer;
    return size;
}

archive_source hy_descriptor_source(descriptor_source *source) {
    return (archive_source){read_descriptor, source};
}

bool hydra_archive_unpack(int fd, const char *directory, hydra_status *status) {
    descriptor_source *source = malloc(sizeof *source);
    if (!source) {
        return hy_out_of_memory(status);
    }
    source->fd = fd;
    bool ok = hy_unpack(hy_descriptor_source(source), directory, status);
    free(source);
    return ok;
}

/* ---- Other tools' archives ---- */

static bool open_foreign(struct archive *reader, const char *file, hydra_status *status) {
    archive_read_support_filter_gzip(reader);
    archive_read_support_filter_bzip2(reader);
    archive_read_support_filter_xz(reader);
    archive_read_support_filter_zstd(reader);
    archive_read_support_format_tar(reader);
    archive_read_support_format_zip(reader);
    return archive_read_open_filename(reader, file, READ_BYTES) == ARCHIVE_OK ||
           hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                            "it is not a directory, a tar file or a zip file");
}

/* libarchive converts zip's and pax's UTF-8 names to the thread's locale, or drops them. */
bool hy_unpack_foreign(const char *file, const char *directory, hydra_status *status) {
    if (access(file, R_OK) != 0) {
        return hy_file_error(status, "read", "it");
    }
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    locale_t before = uselocale(utf8);
    struct archive *reader = archive_read_new();
    bool ok = reader ? open_foreign(reader, file, status) && hy_extract(reader, directory, status)
                     : hy_out_of_memory(status);
    archive_read_free(reader);
    uselocale(before);
    if (utf8) {
        freelocale(utf8);
    }
    return ok;
}
