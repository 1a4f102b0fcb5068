/* Applies the renames, and removes all that protoc-gen-c refuses, miscompiles or has no use for. */
#include "codegen/edit.h"

#include <string.h>

#include "codegen/emit.h"
#include "codegen/packing.h"

/* A float prints with six digits, so there are 900,000 stand-ins from 1e+30 up. */
#define FIRST_STAND_IN 1e30
#define STAND_IN_STEP 1e25

/* Field numbers in descriptor.proto, of which the paths of source locations are made. */
#define FILE_MESSAGE_NUMBER 4
#define MESSAGE_FIELD_NUMBER 2
#define MESSAGE_NESTED_NUMBER 3

/* Longer than any number, absent from the request, and unable to overlap itself. */
static const char *choose_mark(char first_digit, ProtobufCBinaryData request) {
    for (unsigned attempt = 0;; attempt++) {
        const char *mark = format("%c%024o", first_digit, attempt);
        if (!memmem(request.data, request.len, mark, strlen(mark))) {
            return mark;
        }
    }
}

static char *marked(const disguises *disguises, const char *name, size_t renames) {
    return format("%s%s", name, repeat(disguises->rename_mark, renames));
}

static char *marked_reference(const disguises *disguises, const type *type) {
    const char *package = type->file->proto->package;
    const char *scope = package ? format(".%s", package) : "";
    return format("%s.%s", type->parent ? marked_reference(disguises, type->parent) : scope,
                  marked(disguises, type->name, type->renames));
}

static void *create(const ProtobufCMessageDescriptor *kind) {
    void *message = allocate(1, kind->sizeof_message);
    protobuf_c_message_init(kind, message);
    return message;
}

static const char *spell_real(const char *value) {
    if (ends_with(value, "inf")) {
        return replace_all(value, "inf", "__builtin_inff()");
    }
    if (ends_with(value, "nan")) {
        return "__builtin_nanf(\"\")";
    }
    return strpbrk(value, ".e") ? value : format("%s.0", value);
}

static const char *disguise_real(disguises *disguises, const field *field, const char *value) {
    const char *stand_in =
        format("%g", FIRST_STAND_IN + STAND_IN_STEP * (double)disguises->defaults.count);
    const char *cast = field->proto->type == FIELD_TYPE(FLOAT) ? "(float)" : "";
    table_put(&disguises->defaults, stand_in, format("%s%s", cast, spell_real(value)));
    return stand_in;
}

static const char *marked_value(const disguises *disguises, const type *owner, const char *name) {
    size_t index = 0;
    while (strcmp(owner->enumeration->value[index]->name, name) != 0) {
        index++;
    }
    return marked(disguises, name, owner->value_renames[index]);
}

static void edit_default(disguises *disguises, const field *field) {
    field_proto *proto = field->proto;
    if (proto->default_value.len == 0) {
        return;
    }
    const char *value = copy_part((char *)proto->default_value.data, proto->default_value.len);
    if (proto->type == FIELD_TYPE(FLOAT) || proto->type == FIELD_TYPE(DOUBLE)) {
        value = disguise_real(disguises, field, value);
    } else if (proto->type == FIELD_TYPE(ENUM)) {
        value = marked_value(disguises, field->type, value);
    }
    proto->default_value = (ProtobufCBinaryData){strlen(value), (uint8_t *)value};
}

/* `deprecated` goes with the rest: under -Werror it would stop a server from filling the field. */
static void edit_field_options(const field *field) {
    const Google__Protobuf__FieldOptions *original = field->proto->options;
    if (!original) {
        return;
    }
    Google__Protobuf__FieldOptions *options = create(original->base.descriptor);
    options->has_packed = original->has_packed;
    options->packed = original->packed;
    if (field->proto->type == FIELD_TYPE(STRING) && !field->is_text) {
        ProtobufCFieldOptions extension = PROTOBUF_CFIELD_OPTIONS__INIT;
        extension.has_string_as_bytes = true;
        extension.string_as_bytes = true;
        set_protobuf_c_options(&options->base, &extension.base);
    }
    field->proto->options = options;
}

static void edit_field(disguises *disguises, message_proto *message, const field *field) {
    field_proto *proto = field->proto;
    proto->name = marked(disguises, proto->name, field->renames);
    proto->has_proto3_optional = false;
    if (field->type) {
        proto->type_name = marked_reference(disguises, field->type);
    }
    edit_default(disguises, field);
    edit_field_options(field);

    /* The oneofs are listed afresh, without those of optional messages. */
    proto->has_oneof_index = field->oneof != NULL;
    if (field->oneof) {
        /* The silent mark lets an optional field's oneof have the same name as the field. */
        char *name = format("%s%s", marked(disguises, field->oneof->name, field->oneof->renames),
                            disguises->silent_mark);
        size_t count = message->n_oneof_decl;
        if (count == 0 || strcmp(message->oneof_decl[count - 1]->name, name) != 0) {
            message->oneof_decl[message->n_oneof_decl++]->name = name;
        }
        proto->oneof_index = (int32_t)message->n_oneof_decl - 1;
    }
}

static void edit_message(disguises *disguises, const type *type) {
    message_proto *message = type->message;
    message->name = marked(disguises, type->name, type->renames);
    message->options = NULL;
    message->n_extension = 0;
    message->n_extension_range = 0;
    message->n_reserved_range = 0;
    message->n_oneof_decl = 0;
    message->n_field = type->field_count;
    for (size_t i = 0; i < type->field_count; i++) {
        const field *field = &type->fields[i];
        message->field[i] = field->proto;
        edit_field(disguises, message, field);
        if (field->is_in_map_entry && !type->file->is_proto3) {
            field->proto->label = FIELD_LABEL(REQUIRED); /* so that it gets no `has_` flag */
        }
    }
}

static void edit_enum(const disguises *disguises, const type *type) {
    enum_proto *enumeration = type->enumeration;
    enumeration->name = marked(disguises, type->name, type->renames);
    for (size_t i = 0; i < enumeration->n_value; i++) {
        enumeration->value[i]->name =
            marked(disguises, enumeration->value[i]->name, type->value_renames[i]);
    }
}

/* A field's place once the groups have gone, or -1 for a group. */
static int32_t index_without_groups(const message_proto *message, int32_t index) {
    int32_t kept = 0;
    for (int32_t i = 0; i < index; i++) {
        kept += message->field[i]->type != FIELD_TYPE(GROUP);
    }
    return message->field[index]->type == FIELD_TYPE(GROUP) ? -1 : kept;
}

/* A comment finds its field by position, which changes when a group before it goes. */
static void follow_field(const file_proto *file, source_location *location) {
    int32_t *path = location->path;
    size_t left = location->n_path;
    if (left < 2 || path[0] != FILE_MESSAGE_NUMBER) {
        return;
    }
    const message_proto *message = file->message_type[path[1]];
    for (path += 2, left -= 2; left >= 2 && path[0] == MESSAGE_NESTED_NUMBER;
         path += 2, left -= 2) {
        message = message->nested_type[path[1]];
    }
    if (left == 2 && path[0] == MESSAGE_FIELD_NUMBER) {
        path[1] = index_without_groups(message, path[1]);
    }
}

static void edit_comments(const file_proto *file) {
    const Google__Protobuf__SourceCodeInfo *source = file->source_code_info;
    for (size_t i = 0; source && i < source->n_location; i++) {
        source_location *location = source->location[i];
        follow_field(file, location);
        if (location->leading_comments) {
            location->leading_comments = make_comment_safe(location->leading_comments);
        }
        if (location->trailing_comments) {
            location->trailing_comments = make_comment_safe(location->trailing_comments);
        }
    }
}

static void edit_file(disguises *disguises, const file *file) {
    ProtobufCFileOptions extension = PROTOBUF_CFILE_OPTIONS__INIT;
    extension.c_package = (char *)file->c_package;
    extension.has_const_strings = true;
    extension.const_strings = file->const_strings;
    file->proto->options = create(&google__protobuf__file_options__descriptor);
    set_protobuf_c_options(&file->proto->options->base, &extension.base);

    file->proto->n_service = 0;
    file->proto->n_extension = 0;
    edit_comments(file->proto);
    for (const type *type = file->types; type; type = type->next) {
        if (type->message) {
            edit_message(disguises, type);
        }
    }
}

disguises edit_request(generator_request *request, const model *model) {
    ProtobufCBinaryData original = pack(&request->base);
    disguises disguises = {
        .rename_mark = choose_mark('9', original),
        .silent_mark = choose_mark('8', original),
    };
    for (size_t i = 0; i < model->file_count; i++) {
        edit_file(&disguises, &model->files[i]);
    }
    /* Last, because defaults find their enum values by the original names. */
    for (size_t i = 0; i < model->file_count; i++) {
        for (const type *type = model->files[i].types; type; type = type->next) {
            if (type->enumeration) {
                edit_enum(&disguises, type);
            }
        }
    }
    return disguises;
}
