/* Checked decoding, encoding, and owned messages. */
#include "tests/rpc/codec/support.h"

/* Tags, in the test files' numbering. */
#define ONE_INT32 "\x18"
#define ONE_STRING "\x72"
#define ONE_ITEM "\x8a\x01"
#define MANY_INT32 "\xb8\x01"
#define PACKED_INT32 "\xba\x01"
#define PACKED_FIXED32 "\xea\x01"
#define ITEMS "\xaa\x02"
#define ITEMS_BY_NAME "\xca\x02"
#define CHOSEN_NUMBER "\x98\x03"
#define CHOSEN_ITEM "\xaa\x03"
#define CHILD_FIELD 18
#define NAMES_BY_ID_FIELD 42

static void *decode(const ProtobufCMessageDescriptor *type, slice bytes) {
    hydra_status status;
    void *message = hydra_message_decode(type, bytes.data, bytes.size, &status);
    if (!message) {
        fail_msg("%s", status.message);
        abort();
    }
    return message;
}

static void assert_refused(const ProtobufCMessageDescriptor *type, slice bytes, hydra_code code,
                           const char *part) {
    hydra_status status;
    assert_null(hydra_message_decode(type, bytes.data, bytes.size, &status));
    assert_failure(&status, code, part);
}

static void strings_must_be_utf8_with_no_nul(void **state) {
    (void)state;
    const slice broken[] = {
        BYTES("\x0a\x02\xf0\x80"),         BYTES("\x0a\x02\xc0\xaf"),
        BYTES("\x0a\x03\xed\xa0\x80"),     BYTES("\x0a\x03\xe0\x9f\xbf"),
        BYTES("\x0a\x04\xf4\x90\x80\x80"), BYTES("\x0a\x09stuvwxyz\xff"),
    };
    for (size_t i = 0; i < COUNT(broken); i++) {
        assert_refused(&codec__item__descriptor, broken[i], HYDRA_INVALID_ARGUMENT,
                       "name: the string is not valid UTF-8");
    }
    assert_refused(EVERYTHING, BYTES(ITEMS "\x00" ITEMS "\x0b\x0a\x09stu\0vwxyz"),
                   HYDRA_INVALID_ARGUMENT, "items[1].name: the string holds a NUL");
    Codec__Item *item = decode(&codec__item__descriptor, BYTES("\x0a\x06\xc3\xa9\xf4\x8f\xbf\xbf"));
    assert_string_equal(item->name, "\xc3\xa9\xf4\x8f\xbf\xbf");
    hydra_message_free(item);
}

static void proto2_strings_may_hold_any_byte_but_nul(void **state) {
    (void)state;
    Codec__Legacy__Record *record = decode(RECORD, BYTES("\x08\x01\x12\x01\xff"));
    assert_string_equal(record->owner, "\xff");
    assert_string_equal(record->note, "none");
    assert_int_equal(record->level, 7);
    assert_false(record->has_level);
    hydra_message_free(record);
    assert_refused(RECORD, BYTES("\x08\x01\x12\x02\xff\0"), HYDRA_INVALID_ARGUMENT,
                   "owner: the string holds a NUL");
}

static void malformed_data_is_refused_with_its_place(void **state) {
    (void)state;
    const struct {
        slice bytes;
        const char *message;
    } cases[] = {
        {BYTES("\x00\x00"), "tag is malformed"},
        {BYTES("\xff\xff\xff\xff\x7f\x00"), "tag is malformed"},
        {BYTES(ONE_INT32), "one_int32: the value is malformed"},
        {BYTES(ONE_INT32 "\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"), "one_int32: "},
        {BYTES(ONE_STRING "\x05xy"), "one_string: "},
        {BYTES(ONE_STRING "\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"), "one_string: "},
        {BYTES(ONE_ITEM "\x01\x10\x01"), "one_item.size: "},
        {BYTES(PACKED_INT32 "\x02\x01\x80"), "many_int32: "},
        {BYTES(PACKED_FIXED32 "\x05vwxyz"), "many_fixed32: "},
        {BYTES("\x0f"), "field number 1 of codec.Everything is malformed"},
        {BYTES("\x0c"), "field number 1 of"},
        {BYTES("\x0b\x14"), "field number 1 of"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        assert_refused(EVERYTHING, cases[i].bytes, HYDRA_INVALID_ARGUMENT, cases[i].message);
    }
}

/* An Everything with `depth` children inside each other. */
static buffer nested_children(size_t depth) {
    buffer inner = {0};
    for (size_t i = 0; i < depth; i++) {
        buffer outer = {0};
        put_delimited(&outer, CHILD_FIELD, inner.data, inner.size);
        hy_buffer_free(&inner);
        inner = outer;
    }
    return inner;
}

static void nesting_stops_at_the_limit(void **state) {
    (void)state;
    buffer allowed = nested_children(DEFAULT_MAX_NESTING);
    buffer one_more = nested_children(DEFAULT_MAX_NESTING + 1);
    buffer very_deep = nested_children(10000);
    Codec__Everything *message = decode(EVERYTHING, (slice){allowed.data, allowed.size});
    assert_encodes_as(&message->base, (slice){allowed.data, allowed.size});
    assert_refused(EVERYTHING, (slice){one_more.data, one_more.size}, HYDRA_RESOURCE_EXHAUSTED,
                   "max_nesting");
    assert_refused(EVERYTHING, (slice){very_deep.data, very_deep.size}, HYDRA_RESOURCE_EXHAUSTED,
                   "child.child...child.child");
    memset(very_deep.data, (int)hy_wire_tag(1, WIRE_GROUP_START), very_deep.size);
    assert_refused(EVERYTHING, (slice){very_deep.data, very_deep.size}, HYDRA_RESOURCE_EXHAUSTED,
                   "max_nesting");
    hydra_message_free(message);
    hy_buffer_free(&allowed);
    hy_buffer_free(&one_more);
    hy_buffer_free(&very_deep);
}

static void a_flood_of_tiny_fields_is_refused_before_memory_is_taken(void **state) {
    (void)state;
    const size_t size_bytes = 16 * 1024 * 1024;
    const uint32_t tags[] = {hy_wire_tag(8, WIRE_LENGTH), hy_wire_tag(15, WIRE_VARINT)};
    const decode_limits limits = {DEFAULT_MAX_NESTING, DEFAULT_MAX_DECODED_BYTES};
    uint8_t *flood = calloc(size_bytes, 1);
    for (size_t kind = 0; kind < COUNT(tags); kind++) {
        for (size_t i = 0; i < size_bytes; i += 2) {
            flood[i] = (uint8_t)tags[kind];
        }
        uint64_t storage[64];
        arena arena;
        hydra_status status;
        hy_arena_init(&arena, storage, sizeof storage);
        assert_null(hy_decode(RECORD, flood, size_bytes, &limits, &arena, &status));
        assert_failure(&status, HYDRA_RESOURCE_EXHAUSTED, "max_decoded_bytes");
        assert_null(arena.blocks);
    }
    free(flood);
}

static void scattered_fields_count_against_the_limit_too(void **state) {
    (void)state;
    buffer bytes = {0};
    for (int i = 0; i < 1000; i++) {
        assert_true(hy_buffer_append(&bytes, ITEMS "\x00" MANY_INT32 "\x01", 6));
    }
    hydra_status status;
    assert_null(
        hy_decode_owned(EVERYTHING, bytes.data, bytes.size, &(decode_limits){1, 30000}, &status));
    assert_failure(&status, HYDRA_RESOURCE_EXHAUSTED, "more than 30000 bytes (max_decoded_bytes)");
    Codec__Everything *message = decode(EVERYTHING, (slice){bytes.data, bytes.size});
    assert_int_equal(message->n_items, 1000);
    assert_int_equal(message->n_many_int32, 1000);
    hydra_message_free(message);
    hy_buffer_free(&bytes);
}

static void later_occurrences_merge_or_win(void **state) {
    (void)state;
    Codec__Everything *message = decode(
        EVERYTHING, BYTES(ONE_INT32 "\x01" ONE_ITEM "\x03\x0a\x01x" MANY_INT32 "\x01" ONE_INT32
                                    "\x02" PACKED_INT32 "\x02\x02\x03" ONE_ITEM
                                    "\x02\x10\x05" MANY_INT32 "\x04"));
    assert_int_equal(message->one_int32, 2);
    assert_string_equal(message->one_item->name, "x");
    assert_int_equal(message->one_item->size, 5);
    assert_int_equal(message->n_many_int32, 4);
    assert_memory_equal(message->many_int32, ((int32_t[]){1, 2, 3, 4}), 4 * sizeof(int32_t));
    hydra_message_free(message);
}

static void a_oneof_forgets_its_earlier_choice(void **state) {
    (void)state;
    Codec__Everything *message =
        decode(EVERYTHING,
               BYTES(CHOSEN_ITEM "\x03\x0a\x01x" CHOSEN_NUMBER "\x09" CHOSEN_ITEM "\x02\x10\x05"));
    assert_int_equal(message->choice_case, CODEC__EVERYTHING__CHOICE_CHOSEN_ITEM);
    assert_string_equal(message->chosen_item->name, "");
    assert_int_equal(message->chosen_item->size, 5);
    hydra_message_free(message);
}

static void map_entries_are_whole(void **state) {
    (void)state;
    Codec__Everything *message = decode(EVERYTHING, BYTES(ITEMS_BY_NAME "\x00"));
    assert_string_equal(message->items_by_name[0]->key, "");
    assert_string_equal(message->items_by_name[0]->value->name, "");
    hydra_message_free(message);
    Codec__Legacy__Record *record = decode(RECORD, BYTES("\x08\x01\x12\x00\x32\x00\x32\x00"));
    assert_int_equal(record->n_labels, 1);
    assert_string_equal(record->labels[0]->key, "");
    assert_string_equal(record->labels[0]->value, "");
    hydra_message_free(record);
}

static void the_last_entry_for_a_key_wins(void **state) {
    (void)state;
    for (uint8_t keys = 1; keys < 40; keys++) {
        buffer bytes = {0};
        for (int i = 0; i < 3 * keys; i++) {
            uint8_t entry[] = {0x08, (uint8_t)(keys - i % keys), 0x12, 1,
                               (uint8_t)('a' + i / keys)};
            put_delimited(&bytes, NAMES_BY_ID_FIELD, entry, sizeof entry);
        }
        Codec__Everything *message = decode(EVERYTHING, (slice){bytes.data, bytes.size});
        assert_int_equal(message->n_names_by_id, keys);
        for (size_t i = 0; i < keys; i++) {
            assert_int_equal(message->names_by_id[i]->key, keys - i);
            assert_string_equal(message->names_by_id[i]->value, "c");
        }
        hydra_message_free(message);
        hy_buffer_free(&bytes);
    }
}

static void required_fields_are_checked_after_merging(void **state) {
    (void)state;
    assert_refused(RECORD, BYTES("\x12\x00"), HYDRA_INVALID_ARGUMENT,
                   "id: this required field is missing");
    assert_refused(RECORD, BYTES("\x08\x01\x12\x00\x42\x02\x08\x01"), HYDRA_INVALID_ARGUMENT,
                   "children[0].owner: this required");
    Codec__Legacy__Record *record =
        decode(RECORD, BYTES("\x08\x01\x12\x00\x2a\x02\x08\x02\x2a\x02\x12\x00"));
    assert_int_equal(record->parent->id, 2);
    hydra_message_free(record);
}

static void unknown_fields_groups_and_wrong_wire_types_pass_through(void **state) {
    (void)state;
    slice bytes = BYTES("\x10\x05"
                        "\x08\x07"
                        "\x1a\x02hi"
                        "\x25wxyz"
                        "\x29stuvwxyz"
                        "\x33\x08\x01\x3b\x3c\x34");
    Codec__Item *item = decode(&codec__item__descriptor, bytes);
    assert_int_equal(item->base.n_unknown_fields, 5);
    assert_string_equal(item->name, "");
    assert_encodes_as(&item->base, bytes);
    hydra_message_free(item);
}

static void raw_messages_are_not_parsed(void **state) {
    (void)state;
    hydra_raw_message *raw = decode(&hydra_raw_message_descriptor, BYTES("\xff\0\xff"));
    hydra_raw_message *copy = hydra_message_copy(&raw->base, NULL);
    hydra_message_free(raw);
    assert_encodes_as(&copy->base, BYTES("\xff\0\xff"));
    hydra_message_free(copy);
}

static void a_copy_shares_nothing(void **state) {
    (void)state;
    char name[] = "first";
    Codec__Item item = CODEC__ITEM__INIT;
    item.name = name;
    Codec__Item *copy = hydra_message_copy(&item.base, NULL);
    name[0] = 'F';
    assert_string_equal(copy->name, "first");
    hydra_message_free(copy);
    hydra_message_free(NULL);
}

static void null_pointers_encode_as_empty_values(void **state) {
    (void)state;
    Codec__Everything message = CODEC__EVERYTHING__INIT;
    message.one_string = NULL;
    message.n_items = 1;
    message.items = (Codec__Item *[]){NULL};
    message.choice_case = CODEC__EVERYTHING__CHOICE_CHOSEN_ITEM;
    assert_encodes_as(&message.base, BYTES(ITEMS "\x00" CHOSEN_ITEM "\x00"));
}

static void negative_zero_is_sent(void **state) {
    (void)state;
    Codec__Everything message = CODEC__EVERYTHING__INIT;
    message.one_float = -0.0F;
    assert_encodes_as(&message.base, BYTES("\x15\0\0\0\x80"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(strings_must_be_utf8_with_no_nul),
        cmocka_unit_test(proto2_strings_may_hold_any_byte_but_nul),
        cmocka_unit_test(malformed_data_is_refused_with_its_place),
        cmocka_unit_test(nesting_stops_at_the_limit),
        cmocka_unit_test(a_flood_of_tiny_fields_is_refused_before_memory_is_taken),
        cmocka_unit_test(scattered_fields_count_against_the_limit_too),
        cmocka_unit_test(later_occurrences_merge_or_win),
        cmocka_unit_test(a_oneof_forgets_its_earlier_choice),
        cmocka_unit_test(map_entries_are_whole),
        cmocka_unit_test(the_last_entry_for_a_key_wins),
        cmocka_unit_test(required_fields_are_checked_after_merging),
        cmocka_unit_test(unknown_fields_groups_and_wrong_wire_types_pass_through),
        cmocka_unit_test(raw_messages_are_not_parsed),
        cmocka_unit_test(a_copy_shares_nothing),
        cmocka_unit_test(null_pointers_encode_as_empty_values),
        cmocka_unit_test(negative_zero_is_sent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
