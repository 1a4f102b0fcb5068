/* Counting the codec's allocations, and failing each in turn. The linker redirects them here. */
#include "tests/rpc/codec/support.h"

static size_t allocations;
static size_t failing_allocation = SIZE_MAX;

void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *memory, size_t size);
void *__real_reallocarray(void *memory, size_t count, size_t size);

void *__wrap_malloc(size_t size) {
    return allocations++ == failing_allocation ? NULL : __real_malloc(size);
}

void *__wrap_calloc(size_t count, size_t size) {
    return allocations++ == failing_allocation ? NULL : __real_calloc(count, size);
}

void *__wrap_realloc(void *memory, size_t size) {
    return allocations++ == failing_allocation ? NULL : __real_realloc(memory, size);
}

void *__wrap_reallocarray(void *memory, size_t count, size_t size) {
    return allocations++ == failing_allocation ? NULL : __real_reallocarray(memory, count, size);
}

static void a_small_message_needs_no_heap(void **state) {
    (void)state;
    static const decode_limits limits = {DEFAULT_MAX_NESTING, DEFAULT_MAX_DECODED_BYTES};
    slice bytes = BYTES("\x72\x02hi\xaa\x02\x02\x10\x01\xca\x02\x05\x0a\x01k\x12\x00");
    uint64_t storage[128];
    uint8_t encoded[32];
    arena arena;
    hy_arena_init(&arena, storage, sizeof storage);
    allocations = 0;
    ProtobufCMessage *message =
        hy_decode(EVERYTHING, bytes.data, bytes.size, &limits, &arena, NULL);
    assert_int_equal(hy_encoded_size(message), bytes.size);
    hy_encode(message, encoded, bytes.size);
    assert_memory_equal(encoded, bytes.data, bytes.size);
    assert_int_equal(allocations, 0);
}

static bool use_everything(hydra_status *status) {
    const hydra_proto_file *file = &tests_rpc_codec_everything_proto;
    hydra_schema *schema = hydra_schema_create(&file, 1, status);
    char *text = schema ? hydra_schema_describe(schema, "codec.Everything", status) : NULL;
    char *json = text ? hydra_json_template(schema, "codec.Everything", status) : NULL;
    void *message =
        json ? hydra_json_to_message(schema, EVERYTHING, json, strlen(json), NULL, status) : NULL;
    void *copy = message ? hydra_message_copy(message, status) : NULL;
    char *written = copy ? hydra_json_from_message(schema, copy, NULL, status) : NULL;
    bool succeeded = written != NULL;
    free(written);
    hydra_message_free(copy);
    hydra_message_free(message);
    free(json);
    free(text);
    hydra_schema_destroy(schema);
    return succeeded;
}

static void each_failed_allocation_is_reported(void **state) {
    (void)state;
    assert_true(use_everything(NULL)); /* so that every later run finds the same spare blocks */
    allocations = 0;
    assert_true(use_everything(NULL));
    size_t total = allocations;
    assert_true(total > 0);
    for (failing_allocation = 0; failing_allocation < total; failing_allocation++) {
        hydra_status status = {HYDRA_OK, ""};
        allocations = 0;
        assert_false(use_everything(&status));
        assert_failure(&status, HYDRA_RESOURCE_EXHAUSTED, "out of memory");
    }
    failing_allocation = SIZE_MAX;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_small_message_needs_no_heap),
        cmocka_unit_test(each_failed_allocation_is_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
