/* Generated messages: renames, original names, defaults, helpers and embedded descriptors. */
#include <float.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "collisions.hydra.h"
#include "deep/er/1st.file.hydra.h"
#include "defaults.hydra.h"
#include "google/protobuf/descriptor.pb-c.h"
#include "importer.hydra.h"
#include "legacy.hydra.h"
#include "names.hydra.h"
#include "presence.hydra.h"
#include "well-known.hydra.h"

static void assert_wire_form(const ProtobufCMessage *message, const char *expected, size_t size) {
    uint8_t packed[64];
    assert_int_equal(protobuf_c_message_get_packed_size(message), size);
    protobuf_c_message_pack(message, packed);
    assert_memory_equal(packed, expected, size);
}

static const ProtobufCFieldDescriptor *field_named(const ProtobufCMessageDescriptor *type,
                                                   const char *name) {
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field_by_name(type, name);
    assert_non_null(field);
    return field;
}

static void renamed_fields_keep_their_numbers(void **state) {
    (void)state;
    Lab__Names__V1__HTTPReq request = LAB__NAMES__V1__HTTPREQ__INIT;
    request.base_ = 5;
    request.linux_ = true;
    request.n_cpus_ = 6;
    request.errno_ = 7;
    request.class_ = "c";
    const char expected[] = "\x08\x05\x18\x01\x30\x06\x38\x07\x42\x01"
                            "c";
    assert_wire_form(&request.base, expected, sizeof expected - 1);
}

static void descriptors_keep_the_original_names(void **state) {
    (void)state;
    assert_string_equal(hydra__status__part___descriptor.name, "hydra.Status.part");
    assert_string_equal(hydra__status__part___descriptor.c_name, "Hydra__Status__Part_");
    assert_string_equal(file___inner__descriptor.name, "FILE.Inner");
    assert_string_equal(bool_____descriptor.name, "bool_");
    assert_string_equal(odd__prefix__defaults__descriptor.name, "lab.defaults.Defaults");
    assert_string_equal(hydra__tone__descriptor.values[0].name, "A__INIT");
    assert_string_equal(hydra__tone__descriptor.values[0].c_name, "HYDRA__TONE__A__INIT_");
    assert_int_equal(field_named(&hydra__status__descriptor, "base")->offset,
                     offsetof(Hydra__Status, base_));
    assert_int_equal(field_named(&hydra__status__descriptor, "base_")->offset,
                     offsetof(Hydra__Status, base__));
}

static void every_name_can_be_looked_up(void **state) {
    (void)state;
    const ProtobufCMessageDescriptor *type = &hydra__status__descriptor;
    for (size_t i = 0; i < type->n_fields; i++) {
        assert_ptr_equal(field_named(type, type->fields[i].name), &type->fields[i]);
    }
    const ProtobufCEnumDescriptor *tone = &hydra__tone__descriptor;
    for (size_t i = 0; i < tone->n_values; i++) {
        assert_ptr_equal(protobuf_c_enum_descriptor_get_value_by_name(tone, tone->values[i].name),
                         &tone->values[i]);
    }
}

static uint32_t hydra_flags(const ProtobufCMessageDescriptor *type, const char *name) {
    return field_named(type, name)->flags & (HYDRA_FIELD_FLAG_UTF8 | HYDRA_FIELD_FLAG_MAP);
}

static void flags_mark_maps_and_proto3_strings(void **state) {
    (void)state;
    const ProtobufCMessageDescriptor *reading = &lab__presence__reading__descriptor;
    assert_int_equal(hydra_flags(reading, "by_room"), HYDRA_FIELD_FLAG_MAP);
    assert_int_equal(hydra_flags(reading, "label"), HYDRA_FIELD_FLAG_UTF8);
    assert_int_equal(hydra_flags(reading, "probe"), HYDRA_FIELD_FLAG_UTF8);
    assert_int_equal(hydra_flags(reading, "serial"), 0);
    assert_int_equal(hydra_flags(&lab__presence__reading__by_room_entry__descriptor, "key"),
                     HYDRA_FIELD_FLAG_UTF8);
    assert_int_equal(hydra_flags(&file___descriptor, "names"), HYDRA_FIELD_FLAG_UTF8);
    assert_int_equal(hydra_flags(&file___descriptor, "raw"), 0);
    assert_int_equal(hydra_flags(&hydra__status__descriptor, "class"), HYDRA_FIELD_FLAG_MAP);
    assert_int_equal(hydra_flags(&hydra__status__descriptor, "delete"), 0);
}

static void defaults_are_exact(void **state) {
    (void)state;
    const Odd__Prefix__Defaults message = ODD__PREFIX__DEFAULTS__INIT;
    assert_true(message.infinite == INFINITY);
    assert_true(message.negative_infinite == -INFINITY);
    assert_true(isnan(message.not_a_number));
    assert_true(message.largest == DBL_MAX);
    assert_true(message.precise == 16777215.0F);
    assert_true(message.negative_zero == 0 && signbit(message.negative_zero));
    assert_true(message.like_a_stand_in == 1e30);
    assert_true(message.lowest == INT64_MIN);
    assert_true(message.lowest_32 == INT32_MIN);
    assert_true(message.highest == UINT64_MAX);
    assert_string_equal(message.trigraph, "what?\?/ \"{0}\" 1e+30 9000000000000000000000000");
    assert_int_equal(message.raw.len, 5);
    assert_memory_equal(message.raw.data, "a\0?\?!", 5);
    assert_int_equal(message.as_bytes.len, 0);
    assert_true(*(const float *)field_named(message.base.descriptor, "ratio")->default_value ==
                0.1F);
    assert_int_equal(((Hydra__Paint)HYDRA__PAINT__INIT).tone, HYDRA__TONE__A__INIT_);
}

static void an_optional_zero_is_sent_until_it_is_cleared(void **state) {
    (void)state;
    Lab__Presence__Reading reading = LAB__PRESENCE__READING__INIT;
    assert_false(lab__presence__reading__has_celsius(&reading));
    lab__presence__reading__set_celsius(&reading, 0);
    lab__presence__reading__set_label(&reading, "");
    assert_true(lab__presence__reading__has_celsius(&reading));
    assert_wire_form(&reading.base, "\x08\x00\x12\x00", 4);
    lab__presence__reading__clear_celsius(&reading);
    assert_false(lab__presence__reading__has_celsius(&reading));
    assert_wire_form(&reading.base, "\x12\x00", 2);
}

static void an_optional_message_is_a_plain_pointer(void **state) {
    (void)state;
    Lab__Presence__Reading previous = LAB__PRESENCE__READING__INIT;
    Lab__Presence__Reading reading = LAB__PRESENCE__READING__INIT;
    reading.previous = &previous;
    assert_true(lab__presence__reading__has_previous(&reading));
    assert_wire_form(&reading.base, "\x22\x00", 2);
}

static void clearing_one_case_of_a_oneof_leaves_another(void **state) {
    (void)state;
    Lab__Presence__Reading reading = LAB__PRESENCE__READING__INIT;
    lab__presence__reading__set_probe(&reading, "a");
    lab__presence__reading__set_serial(&reading, 9);
    lab__presence__reading__clear_probe(&reading);
    assert_false(lab__presence__reading__has_probe(&reading));
    assert_wire_form(&reading.base, "\x30\x09", 2);
}

static void clearing_a_proto2_field_restores_its_default(void **state) {
    (void)state;
    Odd__Prefix__Defaults message = ODD__PREFIX__DEFAULTS__INIT;
    assert_false(odd__prefix__defaults__has_blank(&message));
    odd__prefix__defaults__set_blank(&message, "");
    odd__prefix__defaults__set_lowest(&message, 1);
    assert_true(odd__prefix__defaults__has_blank(&message));
    assert_true(odd__prefix__defaults__has_lowest(&message));
    odd__prefix__defaults__clear_blank(&message);
    odd__prefix__defaults__clear_lowest(&message);
    assert_true(message.lowest == INT64_MIN);
    assert_wire_form(&message.base, "\xa0\x01\x07", 3);
}

static void find_returns_the_last_entry_with_the_key(void **state) {
    (void)state;
    Lab__Presence__Reading__ByRoomEntry rooms[] = {
        {.key = "hall"}, {.key = "lab"}, {.key = "hall"}};
    Lab__Presence__Reading__AlarmsEntry alarm = {.key = INT64_MIN};
    Lab__Presence__Reading reading = {
        .n_by_room = 3,
        .by_room = (Lab__Presence__Reading__ByRoomEntry *[]){&rooms[0], &rooms[1], &rooms[2]},
        .n_alarms = 1,
        .alarms = (Lab__Presence__Reading__AlarmsEntry *[]){&alarm},
    };
    assert_ptr_equal(lab__presence__reading__find_by_room(&reading, "hall"), &rooms[2]);
    assert_ptr_equal(lab__presence__reading__find_by_room(&reading, "lab"), &rooms[1]);
    assert_null(lab__presence__reading__find_by_room(&reading, "attic"));
    assert_ptr_equal(lab__presence__reading__find_alarms(&reading, INT64_MIN), &alarm);
    assert_null(lab__presence__reading__find_alarms(&reading, 0));
}

static void files_link_to_their_imports(void **state) {
    (void)state;
    assert_string_equal(well_known_proto.name, "well-known.proto");
    assert_int_equal(well_known_proto.import_count, 7);
    assert_ptr_equal(well_known_proto.imports[2], &google_protobuf_empty_proto);
    assert_ptr_equal(importer_proto.imports[0]->imports[0], &deep_er_1st_file_proto);
    assert_ptr_equal(log_service.file, &well_known_proto);
}

static void the_embedded_descriptor_is_the_original_with_its_comments(void **state) {
    (void)state;
    Google__Protobuf__FileDescriptorProto *file = google__protobuf__file_descriptor_proto__unpack(
        NULL, names_proto.descriptor_size, names_proto.descriptor);
    assert_non_null(file);
    assert_string_equal(file->message_type[0]->field[0]->name, "base");
    assert_string_equal(file->service[0]->method[0]->name, "Register");
    assert_int_equal(file->source_code_info->n_location, 2);
    assert_string_equal(file->source_code_info->location[1]->leading_comments,
                        " A comment with */ and a trailing backslash \\\n");
    google__protobuf__file_descriptor_proto__free_unpacked(file, NULL);
}

static void methods_keep_their_names_and_kinds(void **state) {
    (void)state;
    assert_string_equal(hydra_call__get_reply_method.name, "hydra.Call/GetReply");
    assert_string_equal(hydra_call__get__method.name, "hydra.Call/Get");
    assert_int_equal(hydra_call__get__method.flags, HYDRA_IDEMPOTENT);
    assert_int_equal(hydra_call__get___method.flags, HYDRA_STREAMS_REQUESTS);
    assert_int_equal(hydra_call__errno_method.flags, HYDRA_STREAMS_REPLIES);
    assert_string_equal(timer_create__method.name, "Timer/Create");
    assert_string_equal(odd_prefix_options_echo_method.name, "lab.defaults.Options/Echo");
}

static void assert_encoded(const void *message, const char *expected, size_t expected_size) {
    size_t size = 0;
    uint8_t *encoded = hydra_message_encode(message, &size, NULL);
    assert_int_equal(size, expected_size);
    assert_memory_equal(encoded, expected, size);
    free(encoded);
}

static void a_group_passes_through(void **state) {
    (void)state;
    const char wire[] = "\x2a\x01q\x0b\x12\x01u\x0c";
    Lab__Legacy__Search *search =
        hydra_message_decode(&lab__legacy__search__descriptor, wire, sizeof wire - 1, NULL);
    assert_string_equal(search->query, "q");
    assert_encoded(search, wire, sizeof wire - 1);
    hydra_message_free(search);
}

static void a_proto2_map_entry_needs_no_presence_flags(void **state) {
    (void)state;
    Lab__Legacy__Search__RanksEntry entry = LAB__LEGACY__SEARCH__RANKS_ENTRY__INIT;
    entry.key = 5;
    entry.value = 6;
    Lab__Legacy__Search search = LAB__LEGACY__SEARCH__INIT;
    search.n_ranks = 1;
    search.ranks = (Lab__Legacy__Search__RanksEntry *[]){&entry};
    const char wire[] = "\x32\x04\x08\x05\x10\x06";
    assert_encoded(&search, wire, sizeof wire - 1);
    assert_wire_form(&search.base, wire, sizeof wire - 1);
}

static void a_proto2_map_entry_may_arrive_empty(void **state) {
    (void)state;
    const char wire[] = "\x32\x00\x3a\x00";
    Lab__Legacy__Search *search =
        hydra_message_decode(&lab__legacy__search__descriptor, wire, sizeof wire - 1, NULL);
    assert_non_null(search);
    assert_int_equal(lab__legacy__search__find_ranks(search, 0)->value, 0);
    assert_non_null(lab__legacy__search__find_related(search, "")->value);
    hydra_message_free(search);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(renamed_fields_keep_their_numbers),
        cmocka_unit_test(descriptors_keep_the_original_names),
        cmocka_unit_test(every_name_can_be_looked_up),
        cmocka_unit_test(flags_mark_maps_and_proto3_strings),
        cmocka_unit_test(defaults_are_exact),
        cmocka_unit_test(an_optional_zero_is_sent_until_it_is_cleared),
        cmocka_unit_test(an_optional_message_is_a_plain_pointer),
        cmocka_unit_test(clearing_one_case_of_a_oneof_leaves_another),
        cmocka_unit_test(clearing_a_proto2_field_restores_its_default),
        cmocka_unit_test(find_returns_the_last_entry_with_the_key),
        cmocka_unit_test(files_link_to_their_imports),
        cmocka_unit_test(the_embedded_descriptor_is_the_original_with_its_comments),
        cmocka_unit_test(methods_keep_their_names_and_kinds),
        cmocka_unit_test(a_group_passes_through),
        cmocka_unit_test(a_proto2_map_entry_needs_no_presence_flags),
        cmocka_unit_test(a_proto2_map_entry_may_arrive_empty),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
