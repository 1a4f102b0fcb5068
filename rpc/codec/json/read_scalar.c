/* Reading numbers, bools, enums, strings and bytes from JSON. */
#include <math.h>

#include "rpc/base/base64.h"
#include "rpc/codec/json/formats.h"
#include "rpc/codec/json/reader.h"

#define SHORT_NUMBER_SIZE 64

static bool is_number(slice text) {
    return text.size > 0 && hy_number_span(text) == text.size;
}

/* A number's text, whether it is quoted or not. Other strings come through too. */
static bool scan_numeric(scanner *scanner, slice *text, const field_path *path) {
    json_kind kind = hy_scan_peek(scanner);
    if (kind == JSON_NUMBER) {
        *text = hy_scan_number(scanner);
        return true;
    }
    return kind == JSON_STRING ? hy_scan_string(scanner, text, path)
                               : hy_scan_expected(scanner, "a number", path);
}

static bool not_a_number(conversion *conversion, const field_path *path) {
    return hy_json_fail(conversion, path, "expected a number");
}

static bool out_of_range(conversion *conversion, slice text, const char *type,
                         const field_path *path) {
    return hy_json_fail(conversion, path, "%s is out of range for %s", hy_excerpt(text).text, type);
}

static bool is_unsigned(ProtobufCType type) {
    return type == PROTOBUF_C_TYPE_UINT32 || type == PROTOBUF_C_TYPE_FIXED32 ||
           type == PROTOBUF_C_TYPE_UINT64 || type == PROTOBUF_C_TYPE_FIXED64;
}

static bool store_integer(conversion *conversion, ProtobufCType type, slice text, void *value,
                          const field_path *path) {
    static const char *const type_names[2][2] = {{"an int32", "an int64"},
                                                 {"a uint32", "a uint64"}};
    if (!is_number(text)) {
        return not_a_number(conversion, path);
    }
    integer number;
    integer_result result = hy_integer_parse(text, &number);
    if (result == INTEGER_FRACTIONAL) {
        return hy_json_fail(conversion, path, "%s is not a whole number", hy_excerpt(text).text);
    }
    bool wide = hy_type_size(type) == sizeof(uint64_t);
    uint64_t largest = wide ? UINT64_MAX : UINT32_MAX;
    if (!is_unsigned(type)) {
        largest = largest / 2 + number.negative;
    } else if (number.negative) {
        largest = 0;
    }
    if (result == INTEGER_TOO_LARGE || number.magnitude > largest) {
        return out_of_range(conversion, text, type_names[is_unsigned(type)][wide], path);
    }
    uint64_t bits = number.negative ? -number.magnitude : number.magnitude;
    if (wide) {
        *(uint64_t *)value = bits;
    } else {
        *(uint32_t *)value = (uint32_t)bits;
    }
    return true;
}

static bool parse_finite(conversion *conversion, slice text, bool single, double *number,
                         const field_path *path) {
    if (!is_number(text)) {
        return not_a_number(conversion, path);
    }
    char storage[SHORT_NUMBER_SIZE];
    char *terminated = text.size < sizeof storage
                           ? storage
                           : hy_decoder_allocate(&conversion->decoder, text.size + 1, path);
    if (!terminated) {
        return false;
    }
    *(char *)mempcpy(terminated, text.data, text.size) = '\0';
    *number = hy_real_parse(terminated, single);
    return isfinite(*number) ||
           out_of_range(conversion, text, single ? "a float" : "a double", path);
}

static bool store_real(conversion *conversion, bool single, slice text, void *value,
                       const field_path *path) {
    double number = NAN;
    if (hy_slice_compare(text, "Infinity") == 0) {
        number = INFINITY;
    } else if (hy_slice_compare(text, "-Infinity") == 0) {
        number = -INFINITY;
    } else if (hy_slice_compare(text, "NaN") != 0 &&
               !parse_finite(conversion, text, single, &number, path)) {
        return false;
    }
    if (single) {
        *(float *)value = (float)number;
    } else {
        *(double *)value = number;
    }
    return true;
}

/* ---- Enums ---- */

static const enum_value_proto *find_enum_value(const ProtobufCFieldDescriptor *field, slice name) {
    const enum_proto *enumeration = hy_field_enum(field);
    for (size_t i = 0; i < enumeration->n_value; i++) {
        if (hy_slice_compare(name, enumeration->value[i]->name) == 0) {
            return enumeration->value[i];
        }
    }
    return NULL;
}

static bool unknown_enum_value(conversion *conversion, const ProtobufCFieldDescriptor *field,
                               slice name, const field_path *path) {
    const enum_proto *enumeration = hy_field_enum(field);
    suggestions names = {"", 0, false};
    for (size_t i = 0; i < enumeration->n_value; i++) {
        hy_suggestions_add(&names, enumeration->value[i]->name);
    }
    return hy_json_fail(conversion, path, "\"%s\" is not a value of %s; it has %s",
                        hy_excerpt(name).text, enumeration->name, names.text);
}

static bool read_enum(scanner *scanner, const ProtobufCFieldDescriptor *field, int32_t *value,
                      const field_path *path) {
    json_kind kind = hy_scan_peek(scanner);
    if (kind == JSON_NULL && hy_field_is_null_value(field)) {
        hy_scan_null(scanner);
        *value = 0;
        return true;
    }
    if (kind != JSON_STRING && kind != JSON_NUMBER) {
        return hy_scan_expected(scanner, "an enum value's name or number", path);
    }
    slice text = {0};
    if (!scan_numeric(scanner, &text, path)) {
        return false;
    }
    if (is_number(text)) {
        return store_integer(scanner->conversion, PROTOBUF_C_TYPE_INT32, text, value, path);
    }
    const enum_value_proto *found = find_enum_value(field, text);
    if (!found) {
        return unknown_enum_value(scanner->conversion, field, text, path);
    }
    *value = found->number;
    return true;
}

bool hy_read_ignored_enum(scanner *scanner, const ProtobufCFieldDescriptor *field) {
    struct scanner ahead = *scanner;
    slice name;
    bool ignored = field->type == PROTOBUF_C_TYPE_ENUM &&
                   scanner->conversion->options.ignore_unknown &&
                   hy_scan_peek(&ahead) == JSON_STRING && hy_scan_string(&ahead, &name, NULL) &&
                   !is_number(name) && !find_enum_value(field, name);
    if (ignored) {
        *scanner = ahead;
    }
    return ignored;
}

/* ---- The rest ---- */

static bool read_bytes(scanner *scanner, bool is_text, ProtobufCBinaryData *value,
                       const field_path *path) {
    slice text;
    if (hy_scan_peek(scanner) != JSON_STRING) {
        return hy_scan_expected(scanner, is_text ? "a string" : "a string of base64", path);
    }
    if (!hy_scan_string(scanner, &text, path)) {
        return false;
    }
    if (is_text) {
        *value = (ProtobufCBinaryData){text.size, (uint8_t *)text.data};
        return true;
    }
    value->data = hy_decoder_allocate(&scanner->conversion->decoder, text.size, path);
    return value->data && (hy_base64_parse(text, value->data, &value->len) ||
                           hy_json_fail(scanner->conversion, path, "expected a string of base64"));
}

bool hy_read_scalar(scanner *scanner, const ProtobufCFieldDescriptor *field, void *value,
                    const field_path *path) {
    slice text = {0};
    switch (field->type) {
    case PROTOBUF_C_TYPE_BYTES:
        return read_bytes(scanner, field->flags & HYDRA_FIELD_FLAG_UTF8, value, path);
    case PROTOBUF_C_TYPE_ENUM:
        return read_enum(scanner, field, value, path);
    case PROTOBUF_C_TYPE_BOOL:
        if (hy_scan_peek(scanner) != JSON_BOOL) {
            return hy_scan_expected(scanner, "true or false", path);
        }
        *(protobuf_c_boolean *)value = hy_scan_bool(scanner);
        return true;
    case PROTOBUF_C_TYPE_FLOAT:
    case PROTOBUF_C_TYPE_DOUBLE:
        return scan_numeric(scanner, &text, path) &&
               store_real(scanner->conversion, field->type == PROTOBUF_C_TYPE_FLOAT, text, value,
                          path);
    default:
        return scan_numeric(scanner, &text, path) &&
               store_integer(scanner->conversion, field->type, text, value, path);
    }
}

bool hy_read_map_key(conversion *conversion, const ProtobufCFieldDescriptor *field, slice key,
                     void *value, const field_path *path) {
    if (field->type == PROTOBUF_C_TYPE_BYTES) {
        *(ProtobufCBinaryData *)value = (ProtobufCBinaryData){key.size, (uint8_t *)key.data};
        return true;
    }
    if (field->type != PROTOBUF_C_TYPE_BOOL) {
        return is_number(key) ? store_integer(conversion, field->type, key, value, path)
                              : hy_json_fail(conversion, path, "expected a number as the key");
    }
    bool truth = hy_slice_compare(key, "true") == 0;
    *(protobuf_c_boolean *)value = truth;
    return truth || hy_slice_compare(key, "false") == 0 ||
           hy_json_fail(conversion, path, "expected \"true\" or \"false\" as the key");
}
