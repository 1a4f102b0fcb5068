/* Merging identical output. It is compared by SHA-256, and memory holds only where it lies. */
#include "hydractl/nodes/gather.h"

#include <hydra/nodeset.h>
#include <openssl/evp.h>
#include <string.h>
#include <unistd.h>

#include "cluster/files.h"
#include "cluster/name.h"
#include "cluster/program/keys.h"
#include "cluster/program/memory.h"
#include "cluster/program/process.h"

#define RULE "---------------\n"

typedef struct extent {
    off_t start;
    off_t end;
} extent;

typedef struct gathered {
    const char *name; /* NULL if it has no output, or that is printed */
    EVP_MD_CTX *hasher;
    digest digest;
    extent *extents;
    size_t extent_count;
} gathered;

struct gather {
    int file;
    off_t size_bytes;
    gathered *sources;
    size_t source_count;
};

gather *gather_create(hydra_status *status) {
    char *name = format_text("%s/hydractl.XXXXXX", hy_temporary_root());
    int file = mkstemp(name);
    gather *gather = NULL;
    if (file < 0) {
        hy_file_error(status, "create", name);
    } else {
        unlink(name);
        gather = allocate(1, sizeof *gather);
        gather->file = file;
    }
    free(name);
    return gather;
}

void gather_destroy(gather *gather) {
    if (!gather) {
        return;
    }
    for (size_t i = 0; i < gather->source_count; i++) {
        EVP_MD_CTX_free(gather->sources[i].hasher);
        free(gather->sources[i].extents);
    }
    close(gather->file);
    free(gather->sources);
    free(gather);
}

static bool hash(gathered *source, const uint8_t *data, size_t size) {
    if (!source->hasher) {
        source->hasher = must(EVP_MD_CTX_new());
        if (!EVP_DigestInit(source->hasher, EVP_sha256())) {
            return false;
        }
    }
    return EVP_DigestUpdate(source->hasher, data, size);
}

bool gather_add(gather *gather, size_t source, const char *name, const uint8_t *data,
                size_t size_bytes, hydra_status *status) {
    if (size_bytes == 0) {
        return true;
    }
    while (gather->source_count <= source) {
        gather->sources = grow(gather->sources, gather->source_count, sizeof(gathered));
        gather->sources[gather->source_count++] = (gathered){0};
    }
    gathered *kept = &gather->sources[source];
    if (!hash(kept, data, size_bytes)) {
        return openssl_error(status, "hash the output");
    }
    if (!hy_write_all(gather->file, data, size_bytes)) {
        return hy_file_error(status, "keep the output in", "a temporary file (see TMPDIR)");
    }
    kept->name = name;
    if (kept->extent_count == 0 ||
        kept->extents[kept->extent_count - 1].end != gather->size_bytes) {
        kept->extents = grow(kept->extents, kept->extent_count, sizeof(extent));
        kept->extents[kept->extent_count++].start = gather->size_bytes;
    }
    gather->size_bytes += (off_t)size_bytes;
    kept->extents[kept->extent_count - 1].end = gather->size_bytes;
    return true;
}

static bool print_body(const gather *gather, const gathered *source, FILE *stream,
                       hydra_status *status) {
    char chunk[OUTPUT_CHUNK_BYTES];
    char last = '\n';
    for (size_t i = 0; i < source->extent_count; i++) {
        for (extent left = source->extents[i]; left.start < left.end;) {
            size_t wanted = (size_t)(left.end - left.start);
            ssize_t size = pread(gather->file, chunk, wanted < sizeof chunk ? wanted : sizeof chunk,
                                 left.start);
            if (size <= 0) {
                return hy_file_error(status, "read", "the temporary file");
            }
            fwrite(chunk, 1, (size_t)size, stream);
            last = chunk[size - 1];
            left.start += size;
        }
    }
    fputs(last == '\n' ? "" : "\n", stream);
    return true;
}

/* Prints the output of source `first`, and marks every source that has the same as printed. */
static bool print_group(gather *gather, size_t first, FILE *stream, bool labels,
                        hydra_status *status) {
    hydra_nodeset *names = must(hydra_nodeset_create());
    bool ok = true;
    for (size_t i = first; ok && i < gather->source_count; i++) {
        gathered *source = &gather->sources[i];
        if (source->name && hy_digest_equal(&source->digest, &gather->sources[first].digest)) {
            ok = hydra_nodeset_add(names, source->name, status);
            source->name = NULL;
        }
    }
    if (ok && labels) {
        char *folded = must(hydra_nodeset_fold(names));
        size_t count = hydra_nodeset_count(names);
        fprintf(stream, count > 1 ? RULE "%s (%zu)\n" RULE : RULE "%s\n" RULE, folded, count);
        free(folded);
    }
    hydra_nodeset_destroy(names);
    return ok && print_body(gather, &gather->sources[first], stream, status);
}

static int compare_sources(const void *a, const void *b) {
    const char *first = ((const gathered *)a)->name;
    const char *second = ((const gathered *)b)->name;
    return hy_name_compare(first ? first : "", second ? second : "");
}

bool gather_print(gather *gather, FILE *stream, bool labels, hydra_status *status) {
    if (gather->source_count > 0) {
        qsort(gather->sources, gather->source_count, sizeof(gathered), compare_sources);
    }
    for (size_t i = 0; i < gather->source_count; i++) {
        gathered *source = &gather->sources[i];
        if (source->name && !EVP_DigestFinal(source->hasher, source->digest.bytes, NULL)) {
            return openssl_error(status, "hash the output");
        }
    }
    bool ok = true;
    for (size_t i = 0; ok && i < gather->source_count; i++) {
        ok = !gather->sources[i].name || print_group(gather, i, stream, labels, status);
    }
    return ok;
}
