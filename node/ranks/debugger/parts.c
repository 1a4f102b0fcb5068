/* Building the parts of a report. */
#include "node/ranks/debugger/parts.h"

#include "cluster/program/memory.h"
#include "cluster/program/text.h"
#include "node/ranks/source_names.h"

void *part_create(const ProtobufCMessageDescriptor *type) {
    void *message = allocate(1, type->sizeof_message);
    protobuf_c_message_init(type, message);
    return message;
}

void part_free(void *message) {
    if (message) {
        protobuf_c_message_free_unpacked(message, NULL);
    }
}

char *part_text(const char *text) {
    char printable[PART_MAX_TEXT_BYTES + 1];
    return copy_text(escape_text(text, printable, sizeof printable));
}

Hydra__V1__Place *part_place(const mi_value *where) {
    Hydra__V1__Place *place = part_create(&hydra__v1__place__descriptor);
    place->function = part_text(mi_text(where, "func"));
    place->file = part_text(source_name(mi_text(where, "fullname")));
    place->line = mi_number(where, "line");
    return place;
}
