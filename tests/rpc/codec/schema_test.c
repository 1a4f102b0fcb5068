/* Schemas: looking up, describing, and refusing unsound descriptors. */
#include <stdio.h>

#include "google/protobuf/descriptor.pb-c.h"
#include "tests/rpc/codec/support.h"

/* A file's JSON, with apostrophes for quotes, as a schema. */
static hydra_schema *parse_file(const char *apostrophes, hydra_status *status) {
    char *json = strdup(apostrophes);
    for (char *next = json; (next = strchr(next, '\''));) {
        *next = '"';
    }
    const hydra_proto_file *descriptor = &google_protobuf_descriptor_proto;
    hydra_schema *meta = hydra_schema_create(&descriptor, 1, NULL);
    ProtobufCBinaryData file;
    file.data = hydra_json_to_bytes(meta, "google.protobuf.FileDescriptorProto", json, strlen(json),
                                    &file.len, NULL, status);
    assert_non_null(file.data);
    hydra_schema *schema = hydra_schema_parse((ProtobufCBinaryData[]){file, file}, 2, status);
    free(file.data);
    free(json);
    hydra_schema_destroy(meta);
    return schema;
}

static void assert_described(const hydra_schema *schema, const char *symbol, const char *part) {
    char *text = hydra_schema_describe(schema, symbol, NULL);
    assert_contains(text, part);
    free(text);
}

static void methods_are_found_by_name_and_in_order(void **state) {
    const hydra_schema_method *method = hydra_schema_method_at(*state, "codec.Mirror", 1);
    assert_string_equal(method->name, "codec.Mirror/ReflectEach");
    assert_string_equal(method->request_type, "codec.Item");
    assert_true(method->streams_requests && method->streams_replies);
    assert_ptr_equal(hydra_schema_find_method(*state, "codec.Mirror/ReflectEach"), method);
    assert_ptr_equal(hydra_schema_find_method(*state, "codec.Mirror.ReflectEach"), method);
    assert_null(hydra_schema_find_method(*state, "codec.Mirror"));
    assert_null(hydra_schema_method_at(*state, "codec.Mirror", 2));
    assert_null(hydra_schema_method_at(*state, "codec.Item", 0));
}

static void descriptions_read_as_proto_with_comments(void **state) {
    assert_described(*state, "codec.Item",
                     "// A thing on a list.\nmessage Item {\n  // What it is called.\n  string "
                     "name = 1;\n  int32 size = 2;\n}\n");
    assert_described(*state, "codec.Colour", "  // No colour was chosen.\n  COLOUR_UNSET = 0;\n");
    assert_described(*state, "codec.Mirror",
                     "  // Answers with the request.\n  rpc Reflect(Everything) returns "
                     "(Everything);\n  rpc ReflectEach(stream Item) returns (stream Item);\n}\n");
    assert_described(*state, "codec.Everything", "  map<string, Item> items_by_name = 41;\n");
    assert_described(
        *state, "codec.Everything",
        "  // At most one of these.\n  oneof choice {\n    int32 chosen_number = 51;\n");
    assert_described(*state, "codec.Everything", "  }\n  optional int32 maybe = 54;\n");
    assert_described(*state, "codec.legacy.Record",
                     "optional string note = 3 [default = \"none\"];");
    assert_described(*state, "codec.legacy.priority", "extend Record {\n  optional int32 priority");
    hydra_status status;
    assert_null(hydra_schema_describe(*state, "codec.Nothing", &status));
    assert_failure(&status, HYDRA_NOT_FOUND, "\"codec.Nothing\"");
}

static void descriptions_show_json_names_and_what_is_set_aside(void **state) {
    assert_described(*state, "codec.Everything", " renamed = 55 [json_name = \"alias\"];\n");
    assert_described(*state, "codec.legacy.Record", "  extensions 100 to 199;\n");
    hydra_schema *schema = parse_file(
        "{'name':'a','messageType':[{'name':'M','field':[{'name':'s','number':1,'type':9,"
        "'defaultValue':'a\\'\\\\b','options':{'deprecated':true}}],'reservedName':['old'],"
        "'reservedRange':[{'start':2,'end':3},{'start':9,'end':536870912}]}],'enumType':[{'name':"
        "'E','value':[{'name':'A'}],'reservedName':['B'],'reservedRange':[{'start':2,'end':3}]}]}",
        NULL);
    assert_described(schema, "M",
                     "[default = \"a\\\"\\\\b\", deprecated = true];\n"
                     "  reserved 2;\n  reserved 9 to max;\n  reserved \"old\";\n}");
    assert_described(schema, "E", "  reserved 2 to 3;\n  reserved \"B\";\n}");
    hydra_schema_destroy(schema);
}

static void descriptions_hold_no_control_codes(void **state) {
    (void)state;
    hydra_schema *schema =
        parse_file("{'name':'a\\u0007','messageType':[{'name':'M'}],'sourceCodeInfo':{'location':"
                   "[{'path':[4,0],'leadingComments':'\\u001b[2J\\u009b\\r\\nnext\\rline'}]}}",
                   NULL);
    assert_described(schema, "M", "from a\\x07\n//\\x1b[2J\\xc2\\x9b\n//next\\x0dline\nmessage M");
    hydra_schema_destroy(schema);
}

static void unsound_descriptors_are_refused(void **state) {
    (void)state;
    static const struct {
        const char *message;
        const char *error;
    } cases[] = {
        {"'name':'M\\u001b'", "not an identifier"},
        {"'name':'M'},{'name':'M'", "M is invalid: it is defined twice"},
        {"'name':'M','field':[{'number':1,'type':5}]", "not an identifier"},
        {"'name':'M','field':[{'name':'a','type':5}]", "number is out of range"},
        {"'name':'M','field':[{'name':'a','number':1,'type':99}]", "type is unknown"},
        {"'name':'M','field':[{'name':'a','number':1,'type':5,'oneofIndex':-1}]", "oneof"},
        {"'name':'M','field':[{'name':'a','number':1,'type':11}]", "full name"},
        {"'name':'M','field':[{'name':'a','number':1,'type':14,'typeName':'.M'}]",
         "uses the enum M"},
        {"'name':'M','field':[{'name':'a','number':1,'type':5},{'name':'b','number':1,'type':5}]",
         "one number"},
        {"'name':'M','options':{'mapEntry':true}", "a key and a value"},
        {"'name':'M','enumType':[{'name':'E'}]", "no values"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        char json[256];
        hydra_status status;
        snprintf(json, sizeof json, "{'name':'a.proto','messageType':[{%s}]}", cases[i].message);
        assert_null(parse_file(json, &status));
        assert_contains(status.message, cases[i].error);
    }
}

static void a_well_known_name_on_other_fields_is_an_ordinary_message(void **state) {
    (void)state;
    hydra_schema *schema =
        parse_file("{'name':'google/protobuf/any.proto','package':'google.protobuf','messageType':"
                   "[{'name':'Any','field':[{'name':'my_count','number':1,'type':5}]}]}",
                   NULL);
    char *json = hydra_json_from_bytes(schema, "google.protobuf.Any", "\x08\x05", 2, NULL, NULL);
    assert_string_equal(json, "{\"myCount\":5}");
    free(json);
    hydra_schema_destroy(schema);
}

static void use_type(const hydra_schema *schema, const char *type) {
    free(hydra_schema_describe(schema, type, NULL));
    char *json = hydra_json_template(schema, type, NULL);
    size_t size_bytes;
    uint8_t *data =
        json ? hydra_json_to_bytes(schema, type, json, strlen(json), &size_bytes, NULL, NULL)
             : NULL;
    if (data) {
        free(hydra_json_from_bytes(schema, type, data, size_bytes, NULL, NULL));
    }
    free(data);
    free(json);
}

static void damaged_descriptors_are_refused_or_usable(void **state) {
    (void)state;
    size_t accepted = 0;
    for (int round = 0; round < 3000; round++) {
        const hydra_proto_file *original =
            round % 2 ? &tests_rpc_codec_everything_proto : &tests_rpc_codec_legacy_proto;
        ProtobufCBinaryData file = {original->descriptor_size, malloc(original->descriptor_size)};
        damage(memcpy(file.data, original->descriptor, file.len), file.len);
        hydra_schema *schema = hydra_schema_parse(&file, 1, NULL);
        free(file.data);
        if (schema) {
            accepted++;
            use_type(schema, round % 2 ? "codec.Everything" : "codec.legacy.Record");
        }
        hydra_schema_destroy(schema);
    }
    assert_in_range(accepted, 100, 2900);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(methods_are_found_by_name_and_in_order),
        cmocka_unit_test(descriptions_read_as_proto_with_comments),
        cmocka_unit_test(descriptions_show_json_names_and_what_is_set_aside),
        cmocka_unit_test(descriptions_hold_no_control_codes),
        cmocka_unit_test(unsound_descriptors_are_refused),
        cmocka_unit_test(a_well_known_name_on_other_fields_is_an_ordinary_message),
        cmocka_unit_test(damaged_descriptors_are_refused_or_usable),
    };
    return cmocka_run_group_tests(tests, create_schema, destroy_schema);
}
