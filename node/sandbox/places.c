/* Following a path one step at a time. */
#include "node/sandbox/places.h"

#include <string.h>
#include <unistd.h>

#include "cluster/files.h"
#include "cluster/program/memory.h"

#define MAX_LINKS 40

typedef struct question {
    const char *directory;
    bool only_by_links;
    int link_count;
} question;

static bool any_step_depends(question *question, const char *name);

/* The step is from the first `start` bytes of `name` to its first `end`. */
static bool step_depends(question *question, const char *name, size_t start, size_t end) {
    char *before = copy_bytes(name, start);
    char *after = copy_bytes(name, end);
    char *parent = realpath(before, NULL);
    path *target = allocate(1, sizeof *target);
    bool is_link = readlink(after, target->text, sizeof target->text - 1) > 0;
    bool depends = parent && path_lies_within(parent, question->directory) &&
                   (is_link || !question->only_by_links);
    if (!depends && is_link) {
        char *onward = format_text("%s%s", target->text[0] == '/' ? "" : before, target->text);
        depends = ++question->link_count > MAX_LINKS || any_step_depends(question, onward);
        free(onward);
    }
    free(target);
    free(parent);
    free(after);
    free(before);
    return depends;
}

static bool any_step_depends(question *question, const char *name) {
    for (size_t start = strspn(name, "/"), end; name[start];
         start = end + strspn(name + end, "/")) {
        end = start + strcspn(name + start, "/");
        if (step_depends(question, name, start, end)) {
            return true;
        }
    }
    return false;
}

bool path_depends_on(const char *name, const char *directory, bool only_by_links) {
    return any_step_depends(&(question){directory, only_by_links, 0}, name);
}
