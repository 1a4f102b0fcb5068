/* libFuzzer's entry points. The seeds are written to the directory $HYDRA_FUZZ_SEEDS, if set. */
#include "tests/fuzz/fuzz.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "rpc/base/utf8.h"

static const char *seed_directory;

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    (void)argc;
    (void)argv;
    seed_directory = getenv("HYDRA_FUZZ_SEEDS");
    if (seed_directory) {
        fuzz_make_seeds();
    }
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes) {
    fuzz_one((slice){data, size_bytes});
    return 0;
}

static void write_bytes(FILE *file, slice bytes) {
    require(bytes.size == 0 || fwrite(bytes.data, bytes.size, 1, file) == 1);
}

void fuzz_add_seed(slice choices, slice bytes) {
    static unsigned count;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/seed-%u", seed_directory, count++);
    FILE *file = fopen(path, "wb");
    if (!file) {
        fuzz_fail("cannot create %s", path);
    }
    write_bytes(file, choices);
    write_bytes(file, bytes);
    require(fclose(file) == 0);
}

void fuzz_fail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    abort();
}

static void print_hex(slice bytes) {
    for (size_t i = 0; i < bytes.size; i++) {
        fprintf(stderr, "%02x", bytes.data[i]);
    }
    fputc('\n', stderr);
}

void require_same(slice first, slice second) {
    if (first.size != second.size ||
        (first.size > 0 && memcmp(first.data, second.data, first.size) != 0)) {
        print_hex(first);
        print_hex(second);
        fuzz_fail("the bytes above should be the same");
    }
}

void require_refusal(const hydra_status *status) {
    require(status->code == HYDRA_INVALID_ARGUMENT || status->code == HYDRA_RESOURCE_EXHAUSTED ||
            status->code == HYDRA_NOT_FOUND);
    slice text = hy_slice_of_text(status->message);
    require(text.size > 0);
    while (text.size > 0) {
        size_t size_bytes = hy_utf8_character_size(text);
        if (size_bytes == 0 || hy_utf8_is_control(text.data)) {
            fuzz_fail("a status is not plain text: %s", status->message);
        }
        hy_slice_take(&text, size_bytes);
    }
}
