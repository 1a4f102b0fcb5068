/* Protobuf JSON, both ways. */
#include "tests/rpc/codec/support.h"

typedef struct example {
    const char *json;
    const char *result; /* the JSON written back, NULL if that is the same, or part of an error */
} example;

/* Reads JSON and writes it back. Returns NULL if either step fails. */
static char *rewrite(const hydra_schema *schema, const char *type, const char *json,
                     const hydra_json_options *options, hydra_status *status) {
    size_t size_bytes;
    uint8_t *data =
        hydra_json_to_bytes(schema, type, json, strlen(json), &size_bytes, options, status);
    char *written =
        data ? hydra_json_from_bytes(schema, type, data, size_bytes, options, status) : NULL;
    free(data);
    return written;
}

static void assert_rewritten(const hydra_schema *schema, const char *type, example example,
                             const hydra_json_options *options) {
    hydra_status status;
    char *written = rewrite(schema, type, example.json, options, &status);
    assert_string_equal(written ? written : status.message,
                        example.result ? example.result : example.json);
    free(written);
}

static void assert_accepted(const hydra_schema *schema, const char *type, const example *examples,
                            size_t count) {
    for (size_t i = 0; i < count; i++) {
        assert_rewritten(schema, type, examples[i], NULL);
    }
}

static void assert_refused(const hydra_schema *schema, const char *type, const example *examples,
                           size_t count) {
    for (size_t i = 0; i < count; i++) {
        hydra_status status = {HYDRA_OK, "accepted"};
        free(rewrite(schema, type, examples[i].json, NULL, &status));
        assert_failure(&status, HYDRA_INVALID_ARGUMENT, examples[i].result);
    }
}

static void integers_are_exact_as_strings_or_numbers(void **state) {
    static const example examples[] = {
        {"{\"oneUint64\":18446744073709551615}", "{\"oneUint64\":\"18446744073709551615\"}"},
        {"{\"oneInt64\":-9223372036854775808}", "{\"oneInt64\":\"-9223372036854775808\"}"},
        {"{\"oneSint64\":9.007199254740993e15}", "{\"oneSint64\":\"9007199254740993\"}"},
        {"{\"oneFixed64\":\"9223372036854775809\"}", NULL},
        {"{\"manyInt32\":[\"-2147483648\",1e3,2.0,1200E-2,-0,0e99999999999999999999]}",
         "{\"manyInt32\":[-2147483648,1000,2,12,0,0]}"},
        {"{\"oneUint32\":4294967295}", NULL},
    };
    assert_accepted(*state, "codec.Everything", examples, COUNT(examples));
}

static void reals_are_written_with_the_fewest_digits(void **state) {
    static const example examples[] = {
        {"{\"manyDouble\":[0.1,0.30000000000000004,1e+23,5e-324,1.7976931348623157e+308,-0.0,0]}",
         NULL},
        {"{\"manyDouble\":[5.684341886080802e-14,\"NaN\",\"Infinity\",\"-Infinity\"]}", NULL},
        {"{\"manyFloat\":[0.1,16777216,3.4028235e+38,1e-45]}", NULL},
        {"{\"oneDouble\":\"1.50\"}", "{\"oneDouble\":1.5}"},
    };
    assert_accepted(*state, "codec.Everything", examples, COUNT(examples));
}

static void strings_bytes_and_enums_take_every_spelling(void **state) {
    static const example examples[] = {
        {"{\"oneString\":\"\\ud83d\\udc0d\\u00E9\\/\"}",
         "{\"oneString\":\"\360\237\220\215\303\251/\"}"},
        {"{\"oneString\":\"\\u0000\\u001b\\u007f\\u009b\\n\\\"\\\\\"}", NULL},
        {"{\"manyBytes\":[\"-_8\",\"+/8=\",\"YQ\",\"\"]}",
         "{\"manyBytes\":[\"+/8=\",\"+/8=\",\"YQ==\",\"\"]}"},
        {"{\"manyColour\":[\"RED\",-1,\"1\",42]}",
         "{\"manyColour\":[\"RED\",\"INFRARED\",\"RED\",42]}"},
    };
    assert_accepted(*state, "codec.Everything", examples, COUNT(examples));
}

static void names_presence_and_maps_follow_the_mapping(void **state) {
    static const example examples[] = {
        {"{\"one_int32\":1,\"renamed\":\"x\"}", "{\"oneInt32\":1,\"alias\":\"x\"}"},
        {"{\"oneInt32\":0,\"oneItem\":null,\"items\":null,\"oneString\":\"\"}", "{}"},
        {"{\"oneItem\":{},\"chosenNumber\":0,\"maybe\":0}", NULL},
        {"{\"chosenText\":null,\"chosenNumber\":1}", "{\"chosenNumber\":1}"},
        {"{\"itemsByName\":{\"\":{}},\"namesById\":{\"-5\":\"x\"},\"coloursByFlag\":{\"false\":"
         "\"RED\"}}",
         NULL},
        {"\357\273\277{\r\n \"oneBool\" : true\r\n}\r\n", "{\"oneBool\":true}"},
    };
    assert_accepted(*state, "codec.Everything", examples, COUNT(examples));
}

static void well_known_types_have_their_own_forms(void **state) {
    static const example examples[] = {
        {"{\"mask\":\"*,labels.`a\\\"b`\"}", NULL},
        {"{\"duration\":\"-0.500s\",\"time\":\"0001-01-01T00:00:00Z\",\"mask\":\"user.displayName,"
         "photo\"}",
         NULL},
        {"{\"duration\":\"315576000000.000000001s\",\"time\":\"9999-12-31T23:59:59.999999Z\"}",
         NULL},
        {"{\"time\":\"2000-02-29T23:30:00.1-01:00\"}", "{\"time\":\"2000-03-01T00:30:00.100Z\"}"},
        {"{\"object\":{\"a\":[1,null,{\"b\":true}]},\"value\":null,\"list\":[\"x\"],\"empty\":{}}",
         NULL},
        {"{\"int64Box\":\"0\",\"boolBox\":false,\"stringBox\":\"\",\"bytesBox\":\"YQ==\"}", NULL},
        {"{\"any\":{}}", NULL},
        {"{\"any\":{\"@type\":\"x/google.protobuf.Empty\",\"value\":{}}}",
         "{\"any\":{\"@type\":\"x/google.protobuf.Empty\"}}"},
        {"{\"any\":{\"size\":3,\"@type\":\"x/codec.Item\"}}",
         "{\"any\":{\"@type\":\"x/codec.Item\",\"size\":3}}"},
        {"{\"any\":{\"@type\":\"x/google.protobuf.Duration\",\"value\":\"1s\"}}", NULL},
        {"{\"any\":{\"@type\":\"x/google.protobuf.Any\",\"value\":{\"@type\":\"x/"
         "google.protobuf.Empty\"}}}",
         NULL},
    };
    assert_accepted(*state, "codec.Known", examples, COUNT(examples));
}

static void proto2_keeps_presence_and_extensions(void **state) {
    static const example examples[] = {
        {"{\"id\":0,\"owner\":\"\",\"level\":0,\"[codec.legacy.priority]\":2}", NULL},
    };
    assert_accepted(*state, "codec.legacy.Record", examples, COUNT(examples));
}

static void wrong_values_are_refused_with_their_path(void **state) {
    static const example examples[] = {
        {"{\"items\":[{},{},{\"size\":true}]}", "items[2].size: expected a number"},
        {"{\"itemsByName\":{\"a\":{\"name\":1}}}", "itemsByName[\"a\"].name: expected a string"},
        {"{\"oneInt32\":2147483648}", "oneInt32: 2147483648 is out of range for an int32"},
        {"{\"oneUint64\":18446744073709551616}", "out of range for a uint64"},
        {"{\"oneUint32\":-1}", "out of range"},
        {"{\"oneInt64\":1e99999999999999999999}", "out of range"},
        {"{\"oneInt32\":1.5}", "not a whole number"},
        {"{\"oneInt32\":\" 1\"}", "expected a number"},
        {"{\"oneFloat\":3.5e38}", "out of range for a float"},
        {"{\"oneDouble\":\"inf\"}", "expected a number"},
        {"{\"oneBool\":\"true\"}", "expected true or false"},
        {"{\"oneBytes\":\"a b\"}", "base64"},
        {"{\"oneBytes\":\"YWJjZ\"}", "base64"},
        {"{\"oneColour\":\"PINK\"}",
         "\"PINK\" is not a value of Colour; it has COLOUR_UNSET, RED, INFRARED"},
        {"{\"oneItem\":{\"nom\":1}}",
         "oneItem: codec.Item has no field \"nom\"; it has name, size"},
        {"{\"\\u001b[2J\":1}", "no field \"?[2J\""},
        {"{\"oneInt32\":1,\"one_int32\":1}", "one_int32: the field is given twice"},
        {"{\"namesById\":{\"1\":\"\",\"1.0\":\"\"}}", "namesById: a key is given twice"},
        {"{\"namesById\":{\"x\":\"\"}}", "a number as the key"},
        {"{\"chosenNumber\":0,\"chosenText\":\"\"}",
         "chosenText: cannot be set beside \"chosenNumber\""},
        {"{\"items\":{}}", "items: expected an array"},
        {"{\"items\":[null]}", "items[0]: expected an object"},
    };
    assert_refused(*state, "codec.Everything", examples, COUNT(examples));
}

static void wrong_syntax_is_refused_with_its_place(void **state) {
    static const example examples[] = {
        {"", "expected an object, but the text ends"},
        {"{}{}", "expected the end of the text at line 1, column 3"},
        {"{\n \"oneBool\":true,\n}", "expected a name in double quotes at line 3, column 1"},
        {"{\"manyInt32\":[1 2]}", "manyInt32: expected ',' or ']' at line 1, column 17"},
        {"{\"manyInt32\":[1,]}", "manyInt32[1]: expected a number at"},
        {"{\"oneInt32\":01}", "expected a number at"},
        {"{\"oneDouble\":1.e3}", "expected a number at"},
        {"{\"oneString\":\"a", "expected a closing quote"},
        {"{\"oneString\":\"\\ud800\"}", "invalid escape"},
        {"{\"oneString\":\"\\x41\"}", "invalid escape"},
        {"{\"oneString\":\"\377\"}", "not valid UTF-8"},
        {"\377\376{", "UTF-16"},
    };
    assert_refused(*state, "codec.Everything", examples, COUNT(examples));
}

static void wrong_well_known_values_are_refused(void **state) {
    static const example examples[] = {
        {"{\"time\":\"2023-02-29T00:00:00Z\"}", "time: expected a time such as"},
        {"{\"time\":\"2023-01-01T00:00:00\"}", "time: "},
        {"{\"time\":\"0001-01-01T00:00:00+01:00\"}", "time: "},
        {"{\"duration\":\"315576000001s\"}", "duration: expected a duration"},
        {"{\"duration\":1}", "duration: "},
        {"{\"mask\":\"a_b\"}", "lowerCamelCase"},
        {"{\"any\":{\"size\":1}}", "any: an Any needs the key \"@type\""},
        {"{\"any\":{\"@type\":\"codec.Item\"}}", "not a type URL"},
        {"{\"any\":{\"@type\":\"x/google.protobuf.Duration\"}}", "any.value: "},
    };
    assert_refused(*state, "codec.Known", examples, COUNT(examples));
}

static void a_missing_required_field_is_refused(void **state) {
    static const example examples[] = {
        {"{\"id\":1,\"owner\":\"\",\"parent\":{\"id\":1}}",
         "parent.owner: this required field is missing"},
    };
    assert_refused(*state, "codec.legacy.Record", examples, COUNT(examples));
}

static void values_that_json_cannot_hold_are_refused(void **state) {
    const struct {
        slice bytes;
        const char *message;
    } cases[] = {
        {BYTES("\x1a\x06\x10\x80\x94\xeb\xdc\x03"), "time: 0 seconds and 1000000000 nanos"},
        {BYTES("\x22\x03\x0a\x01Z"), "mask: the FieldMask path \"Z\""},
        {BYTES("\x22\x05\x0a\x01z\x0a\x00"), "mask: the FieldMask path \"\""},
        {BYTES("\x32\x09\x11\0\0\0\0\0\0\xf0\x7f"), "value: a google.protobuf.Value cannot"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        hydra_status status;
        assert_null(hydra_json_from_bytes(*state, "codec.Known", cases[i].bytes.data,
                                          cases[i].bytes.size, NULL, &status));
        assert_failure(&status, HYDRA_INVALID_ARGUMENT, cases[i].message);
    }
}

static void options_change_the_text(void **state) {
    assert_rewritten(
        *state, "codec.Everything",
        (example){"{\"oneItem\":{},\"manyColour\":[\"RED\"]}",
                  "{\n  \"one_item\": {},\n  \"many_colour\": [\n    1\n  ]\n}"},
        &(hydra_json_options){.indent = true, .proto_names = true, .enum_numbers = true});
    assert_rewritten(*state, "codec.Item", (example){"{}", "{\"name\":\"\",\"size\":0}"},
                     &(hydra_json_options){.write_defaults = true});
    assert_rewritten(
        *state, "codec.Everything",
        (example){"{\"new\":[{\"a\":null}],\"oneColour\":\"PINK\",\"manyColour\":[\"PINK\",1]}",
                  "{\"manyColour\":[\"RED\"]}"},
        &(hydra_json_options){.ignore_unknown = true});
}

static void generated_messages_convert_both_ways(void **state) {
    const char *json = "{\"items\":[{\"name\":\"nut\",\"size\":3}]}";
    Codec__Everything *message =
        hydra_json_to_message(*state, EVERYTHING, json, strlen(json), NULL, NULL);
    assert_string_equal(message->items[0]->name, "nut");
    char *written = hydra_json_from_message(*state, &message->base, NULL, NULL);
    assert_string_equal(written, json);
    free(written);
    hydra_message_free(message);

    hydra_status status;
    json = "{\"oneString\":\"a\\u0000b\"}";
    assert_null(hydra_json_to_message(*state, EVERYTHING, json, strlen(json), NULL, &status));
    assert_failure(&status, HYDRA_INVALID_ARGUMENT, "one_string: the string holds a NUL");
}

static const hydra_schema *offer_schema(const char *type, void *context) {
    assert_string_equal(type, "codec.Item");
    return context;
}

static void an_any_can_come_from_another_schema(void **state) {
    hydra_schema *bare = hydra_schema_create(NULL, 0, NULL);
    example example = {"{\"@type\":\"x/codec.Item\",\"size\":1}", NULL};
    hydra_status status;
    free(rewrite(bare, "google.protobuf.Any", example.json, NULL, &status));
    assert_failure(&status, HYDRA_NOT_FOUND, "holds a \"codec.Item\"");
    assert_rewritten(bare, "google.protobuf.Any", example,
                     &(hydra_json_options){.find_schema = offer_schema, .context = *state});
    hydra_schema_destroy(bare);
}

static void limits_are_named(void **state) {
    static char deep[100000];
    memset(deep, '[', sizeof deep - 1);
    const char *items = "{\"items\":[{},{},{},{},{},{},{},{},{},{},{},{},{},{},{},{}]}";
    hydra_status status;
    free(rewrite(*state, "google.protobuf.Value", deep,
                 &(hydra_json_options){.max_nesting = HYDRA_UNLIMITED}, &status));
    assert_failure(&status, HYDRA_RESOURCE_EXHAUSTED, "1000 deep (max_nesting)");
    *(char *)mempcpy(deep, "{\"x\":", strlen("{\"x\":")) = '[';
    free(rewrite(*state, "google.protobuf.Any", deep, NULL, &status));
    assert_failure(&status, HYDRA_RESOURCE_EXHAUSTED, "100 deep (max_nesting)");
    free(rewrite(*state, "codec.Everything", items,
                 &(hydra_json_options){.max_decoded_bytes = 1200}, &status));
    assert_failure(&status, HYDRA_RESOURCE_EXHAUSTED, "max_decoded_bytes");
    free(rewrite(*state, "codec.Everything", items, &(hydra_json_options){.max_json_bytes = 10},
                 &status));
    assert_failure(&status, HYDRA_RESOURCE_EXHAUSTED, "is longer than 10 bytes (max_json_bytes)");
    free(rewrite(*state, "codec.Item", "{}",
                 &(hydra_json_options){.max_json_bytes = 10, .write_defaults = true}, &status));
    assert_failure(&status, HYDRA_RESOURCE_EXHAUSTED, "would be longer than 10 bytes");
}

static void bad_arguments_are_named(void **state) {
    hydra_status status;
    free(rewrite(*state, "codec.Item", "{}", &(hydra_json_options){.max_nesting = -2}, &status));
    assert_failure(&status, HYDRA_INVALID_ARGUMENT, "max_nesting is -2");
    assert_null(hydra_json_from_message(*state, NULL, NULL, &status));
    assert_failure(&status, HYDRA_INVALID_ARGUMENT, "is NULL");
}

static void a_template_shows_every_field_and_reads_back(void **state) {
    char *template = hydra_json_template(*state, "codec.Everything", NULL);
    assert_contains(template, "\"items\": [\n    {\n      \"name\": \"\",\n      \"size\": 0\n");
    assert_contains(template, "\"time\": \"1970-01-01T00:00:00Z\"");
    assert_contains(template, "\"chosenNumber\": 0,\n  \"maybe\": 0,");
    char *written = rewrite(*state, "codec.Everything", template, NULL, NULL);
    assert_contains(written, "\"namesById\":{\"0\":\"\"}");
    free(written);
    free(template);
}

static void damaged_text_is_refused_or_survives_a_round_trip(void **state) {
    char *template = hydra_json_template(*state, "codec.Everything", NULL);
    size_t accepted = 0;
    for (int round = 0; round < 5000; round++) {
        char *json = strdup(template);
        damage((uint8_t *)json, strlen(json));
        char *written = rewrite(*state, "codec.Everything", json,
                                &(hydra_json_options){.ignore_unknown = true}, NULL);
        if (written) {
            accepted++;
            assert_rewritten(*state, "codec.Everything", (example){written, NULL}, NULL);
        }
        free(written);
        free(json);
    }
    assert_in_range(accepted, 100, 4900);
    free(template);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integers_are_exact_as_strings_or_numbers),
        cmocka_unit_test(reals_are_written_with_the_fewest_digits),
        cmocka_unit_test(strings_bytes_and_enums_take_every_spelling),
        cmocka_unit_test(names_presence_and_maps_follow_the_mapping),
        cmocka_unit_test(well_known_types_have_their_own_forms),
        cmocka_unit_test(proto2_keeps_presence_and_extensions),
        cmocka_unit_test(wrong_values_are_refused_with_their_path),
        cmocka_unit_test(wrong_syntax_is_refused_with_its_place),
        cmocka_unit_test(wrong_well_known_values_are_refused),
        cmocka_unit_test(a_missing_required_field_is_refused),
        cmocka_unit_test(values_that_json_cannot_hold_are_refused),
        cmocka_unit_test(options_change_the_text),
        cmocka_unit_test(generated_messages_convert_both_ways),
        cmocka_unit_test(an_any_can_come_from_another_schema),
        cmocka_unit_test(limits_are_named),
        cmocka_unit_test(bad_arguments_are_named),
        cmocka_unit_test(a_template_shows_every_field_and_reads_back),
        cmocka_unit_test(damaged_text_is_refused_or_survives_a_round_trip),
    };
    return cmocka_run_group_tests(tests, create_schema, destroy_schema);
}
