/* The message types that the codec's targets use, and samples that cover all their fields. */
#include "tests/fuzz/samples.h"

#include "tests/rpc/codec/everything.pb-c.h"
#include "tests/rpc/codec/legacy.pb-c.h"

enum {
    EVERYTHING,
    KNOWN,
    RECORD,
    VALUE,
    ANY
};

static const ProtobufCMessageDescriptor *const types[] = {
    [EVERYTHING] = &codec__everything__descriptor, [KNOWN] = &codec__known__descriptor,
    [RECORD] = &codec__legacy__record__descriptor, [VALUE] = &google__protobuf__value__descriptor,
    [ANY] = &google__protobuf__any__descriptor,
};

/* clang-format off */
#define JSON(...) #__VA_ARGS__

const sample samples[] = {
    {EVERYTHING, JSON({"oneDouble": 1.5e300, "oneFloat": -0.1, "oneInt32": -5, "oneInt64": "-9"})},
    {EVERYTHING, JSON({"oneUint32": 4294967295, "oneUint64": "18446744073709551615"})},
    {EVERYTHING, JSON({"oneSint32": -2147483648, "one_sint64": 1e3, "oneBool": true})},
    {EVERYTHING, JSON({"oneFixed32": 1, "oneFixed64": 2, "oneSfixed32": -3, "oneSfixed64": -4})},
    {EVERYTHING, JSON({"oneString": "a\u00e9\n", "oneBytes": "+/8=", "oneColour": "INFRARED"})},
    {EVERYTHING, JSON({"oneItem": {"name": "a", "size": 3}, "child": {"child": {"maybe": 0}}})},
    {EVERYTHING, JSON({"manyDouble": ["NaN", 5e-324], "manyFloat": ["-Infinity", 3.4e38]})},
    {EVERYTHING, JSON({"manyInt32": [-1, 2], "manyInt64": [3], "manyUint32": [4, 5]})},
    {EVERYTHING, JSON({"manyUint64": [6], "manySint32": [-7], "manySint64": [8, -9]})},
    {EVERYTHING, JSON({"manyFixed32": [1], "manyFixed64": [2], "manySfixed32": [-3, 4]})},
    {EVERYTHING, JSON({"manySfixed64": [-5], "manyBool": [true, false], "unpacked": [1, -1]})},
    {EVERYTHING, JSON({"manyString": ["", "b"], "manyBytes": ["-_8"], "manyColour": ["RED", 9]})},
    {EVERYTHING, JSON({"items": [{}, {"size": 1}], "itemsByName": {"a": {}, "b": {"size": 2}}})},
    {EVERYTHING, JSON({"namesById": {"-1": "a", "2": ""}, "coloursByFlag": {"true": "RED"}})},
    {EVERYTHING, JSON({"blobsByHash": {"7": "AA=="}, "weightsByRank": {"-3": 0.25}})},
    {EVERYTHING, JSON({"chosenNumber": 0, "child": {"chosenText": "", "alias": "x"}})},
    {EVERYTHING, JSON({"chosenItem": {}, "known": {"empty": {}}, "oneItem": null})},
    {KNOWN, JSON({"duration": "-1.500s", "time": "2024-02-29T07:08:09.5+01:30"})},
    {KNOWN, JSON({"mask": "user.displayName,photo", "value": null, "list": [1, "a", [], {}]})},
    {KNOWN, JSON({"object": {"a": {"b": [true, null]}}, "doubleBox": 0, "floatBox": "NaN"})},
    {KNOWN, JSON({"int64Box": "-1", "uint64Box": 2, "int32Box": 3, "uint32Box": 4})},
    {KNOWN, JSON({"boolBox": false, "stringBox": "s", "bytesBox": "AQID"})},
    {KNOWN, JSON({"any": {"size": 3, "@type": "type.googleapis.com/codec.Item"}})},
    {RECORD, JSON({"id": 1, "owner": "o", "note": "n", "level": 7, "labels": {"k": "v"}})},
    {RECORD, JSON({"id": 1, "owner": "", "parent": {"id": 2, "owner": "p"}, "counts": [1, 2]})},
    {RECORD, JSON({"id": 1, "owner": "", "children": [{"id": 3, "owner": "c", "blob": "AA"}]})},
    {RECORD, JSON({"id": 1, "owner": "", "[codec.legacy.priority]": 5})},
    {RECORD, JSON({"id": 1, "owner": "", "weight": 0.5, "sealed": true, "offsets": [-1]})},
    {RECORD, JSON({"id": 1, "owner": "", "totals": {"1": -2}, "shelf": "top"})},
    {RECORD, JSON({"id": 1, "owner": "", "versions": {"1": {"id": 2, "owner": ""}}, "box": 3})},
    {VALUE, JSON({"a": [1.5, "b", null, false, {"c": {}}]})},
    {ANY, JSON({"@type": "x/google.protobuf.Duration", "value": "1s"})},
    {ANY, JSON({"@type": "x/google.protobuf.Any", "value": {"@type": "x/codec.Known"}})},
    {ANY, JSON({"@type": "x/codec.legacy.Record", "id": 1, "owner": "o"})},
};
/* clang-format on */

const size_t sample_count = COUNT(samples);

const hydra_schema *sample_schema(void) {
    static hydra_schema *schema;
    if (!schema) {
        const hydra_proto_file *files[] = {&tests_rpc_codec_everything_proto,
                                           &tests_rpc_codec_legacy_proto};
        schema = hydra_schema_create(files, COUNT(files), NULL);
        require(schema);
    }
    return schema;
}

const ProtobufCMessageDescriptor *sample_type(uint8_t number) {
    return types[number % COUNT(types)];
}

uint8_t *sample_encode(const sample *sample, size_t *size_bytes) {
    hydra_status status;
    uint8_t *data =
        hydra_json_to_bytes(sample_schema(), sample_type(sample->type)->name, sample->json,
                            strlen(sample->json), size_bytes, NULL, &status);
    if (!data) {
        fuzz_fail("%s: %s", sample->json, status.message);
    }
    return data;
}
