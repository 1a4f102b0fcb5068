/* Writing a field's path into a status. */
#include "rpc/codec/path.h"

#include <stdio.h>
#include <string.h>

#include "rpc/base/bytes.h"
#include "rpc/base/utf8.h"

#define STEPS_AT_EACH_END 5
#define PATH_TEXT_SIZE 256
#define ELLIPSIS "..."

typedef struct path_text {
    char text[PATH_TEXT_SIZE];
    size_t size;
} path_text;

excerpt hy_excerpt(slice text) {
    excerpt result = {""};
    size_t offset = 0;
    while (offset < text.size) {
        size_t size = hy_utf8_character_size((slice){text.data + offset, text.size - offset});
        bool shown = size > 0 && !hy_utf8_is_control(text.data + offset);
        size = shown ? size : 1;
        if (offset + size + sizeof ELLIPSIS > sizeof result.text) {
            memcpy(result.text + offset, ELLIPSIS, sizeof ELLIPSIS);
            break;
        }
        memcpy(result.text + offset, shown ? (const char *)text.data + offset : "?", size);
        offset += size;
    }
    return result;
}

void hy_suggestions_add(suggestions *list, const char *name) {
    if (list->full) {
        return;
    }
    excerpt shown = hy_excerpt(hy_slice_of_text(name));
    size_t room = sizeof list->text - list->size;
    list->full = strlen(shown.text) + sizeof ", , " ELLIPSIS > room;
    list->size += (size_t)snprintf(list->text + list->size, room, "%s%s", list->size ? ", " : "",
                                   list->full ? ELLIPSIS : shown.text);
}

/* Adds all of `piece` or none, so that no character is cut. */
static void add_piece(path_text *path, const char *piece) {
    size_t size = strlen(piece);
    if (size < sizeof path->text - path->size) {
        memcpy(path->text + path->size, piece, size + 1);
        path->size += size;
    }
}

static void add_step(path_text *path, const field_path *step) {
    char subscript[EXCERPT_SIZE + sizeof "[\"\"]"] = "";
    if (step->name) {
        add_piece(path, path->size > 0 && path->text[path->size - 1] != '.' ? "." : "");
        add_piece(path, hy_excerpt(hy_slice_of_text(step->name)).text);
    }
    if (step->position) {
        snprintf(subscript, sizeof subscript, "[%zu]", step->position - 1);
    } else if (step->key) {
        snprintf(subscript, sizeof subscript, "[\"%s\"]", hy_excerpt(*step->key).text);
    }
    add_piece(path, subscript);
}

/* Adds the steps up to `step`, which `later` more follow. Returns how many there were. */
static size_t add_steps(path_text *path, const field_path *step, size_t later) {
    if (!step) {
        return 0;
    }
    size_t earlier = add_steps(path, step->parent, later + 1);
    if (earlier < STEPS_AT_EACH_END || later < STEPS_AT_EACH_END) {
        add_step(path, step);
    } else if (earlier == STEPS_AT_EACH_END) {
        add_piece(path, ELLIPSIS);
    }
    return earlier + 1;
}

bool hy_path_fail(const field_path *path, hydra_status *status, hydra_code code, const char *format,
                  va_list arguments) {
    path_text where = {"", 0};
    char reason[HYDRA_STATUS_MESSAGE_SIZE + 1];
    add_steps(&where, path, 0);
    vsnprintf(reason, sizeof reason, format, arguments);
    return hydra_status_set(status, code, "%s%s%s", where.text, where.size ? ": " : "", reason);
}
