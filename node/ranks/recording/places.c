/* Reading debug information. libdw is loaded on first use, so an idle node does without it. */
#include "node/ranks/recording/places.h"

#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cluster/program/memory.h"
#include "cluster/program/text.h"
#include "node/ranks/source_names.h"

#define LIBRARY "libdw.so.1"
#define TEXT_SIZE 512

/* clang-format off */
#define EACH_FUNCTION(DO) \
    DO(dwarf_attr) DO(dwarf_diename) DO(dwarf_formstring) DO(dwarf_getscopes) \
    DO(dwarf_getsrc_die) DO(dwarf_haspc) DO(dwarf_lineno) DO(dwarf_linesrc) DO(dwarf_tag) \
    DO(dwfl_begin) DO(dwfl_end) DO(dwfl_module_addrname) DO(dwfl_module_nextcu) \
    DO(dwfl_report_elf) DO(dwfl_report_end)
/* clang-format on */

#define DECLARE(name) __typeof__(name) *(name);
static struct { EACH_FUNCTION(DECLARE) } libdw;

typedef struct known_place {
    uint64_t address;
    Hydra__V1__Place *place; /* or NULL */
} known_place;

typedef struct program_file {
    char *path;
    Dwfl *session;
    Dwfl_Module *module; /* NULL if it cannot be read */
    known_place *known;
    size_t known_count;
} program_file;

struct places {
    program_file files[PLACES_MOST_FILES];
    size_t file_count;
};

places *places_create(void) {
    return allocate(1, sizeof(places));
}

void places_destroy(places *places) {
    for (size_t i = 0; i < places->file_count; i++) {
        program_file *file = &places->files[i];
        for (size_t j = 0; j < file->known_count; j++) {
            hydra_message_free(file->known[j].place);
        }
        if (file->session) {
            libdw.dwfl_end(file->session);
        }
        free(file->known);
        free(file->path);
    }
    free(places);
}

/* ---- Files ---- */

static bool load_libdw(void) {
    static void *library;
    library = library ? library : dlopen(LIBRARY, RTLD_NOW);
    bool ok = library != NULL;
#define LOAD(name) ok = ok && (libdw.name = dlsym(library, #name));
    EACH_FUNCTION(LOAD)
    return ok;
}

/* libdw's own search may ask a debuginfod server. */
static int find_no_other_file(Dwfl_Module *module, void **state, const char *name, Dwarf_Addr base,
                              const char *file, const char *link, GElf_Word checksum,
                              char **found) {
    (void)module, (void)state, (void)name, (void)base;
    (void)file, (void)link, (void)checksum, (void)found;
    return -1;
}

static void open_file(program_file *file) {
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = find_no_other_file};
    int descriptor = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (descriptor < 0) {
        return;
    }
    struct stat about;
    if (fstat(descriptor, &about) == 0 && S_ISREG(about.st_mode) && load_libdw() &&
        (file->session = libdw.dwfl_begin(&callbacks))) {
        file->module = libdw.dwfl_report_elf(file->session, "", file->path, descriptor, 0, true);
        libdw.dwfl_report_end(file->session, NULL, NULL);
    }
    if (!file->module) {
        close(descriptor);
    }
}

static program_file *find_file(places *places, const char *path) {
    for (size_t i = 0; i < places->file_count; i++) {
        if (strcmp(places->files[i].path, path) == 0) {
            return &places->files[i];
        }
    }
    if (places->file_count == PLACES_MOST_FILES) {
        return NULL;
    }
    program_file *added = &places->files[places->file_count++];
    added->path = copy_text(path);
    open_file(added);
    return added;
}

/* ---- Addresses ---- */

typedef struct finding {
    const char *function;
    char file[TEXT_SIZE];
    int line;
} finding;

/* The symbol table does not know of functions that were inlined. */
static void find_function(Dwarf_Die *unit, Dwarf_Addr address, finding *finding) {
    Dwarf_Die *scopes = NULL;
    int count = libdw.dwarf_getscopes(unit, address, &scopes);
    for (int i = 0; i < count && !finding->function; i++) {
        int tag = libdw.dwarf_tag(&scopes[i]);
        if (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine) {
            finding->function = libdw.dwarf_diename(&scopes[i]);
        }
    }
    free(scopes);
}

static void find_line(Dwarf_Die *unit, Dwarf_Addr address, finding *finding) {
    Dwarf_Line *line = libdw.dwarf_getsrc_die(unit, address);
    const char *name = line ? libdw.dwarf_linesrc(line, NULL, NULL) : NULL;
    if (!name || libdw.dwarf_lineno(line, &finding->line) != 0) {
        return;
    }
    Dwarf_Attribute attribute;
    const char *directory =
        name[0] == '/' ? NULL
                       : libdw.dwarf_formstring(libdw.dwarf_attr(unit, DW_AT_comp_dir, &attribute));
    char *path = directory ? format_text("%s/%s", directory, name) : copy_text(name);
    /* gdb resolves it too, and the two must agree. */
    char *resolved = realpath(path, NULL);
    escape_text(source_name(resolved ? resolved : path), finding->file, TEXT_SIZE);
    free(resolved);
    free(path);
}

/* Units are tried in turn, since clang writes no index of their addresses. */
static Hydra__V1__Place *look_up(Dwfl_Module *module, uint64_t address) {
    finding finding = {0};
    Dwarf_Addr bias;
    for (Dwarf_Die *unit = NULL; (unit = libdw.dwfl_module_nextcu(module, unit, &bias));) {
        if (libdw.dwarf_haspc(unit, address - bias) > 0) {
            find_line(unit, address - bias, &finding);
            find_function(unit, address - bias, &finding);
            break;
        }
    }
    if (!finding.function) {
        finding.function = libdw.dwfl_module_addrname(module, address);
    }
    if (!finding.function && !finding.file[0]) {
        return NULL;
    }
    char function[TEXT_SIZE];
    Hydra__V1__Place place = HYDRA__V1__PLACE__INIT;
    place.function = escape_text(finding.function ? finding.function : "", function, TEXT_SIZE);
    place.file = finding.file;
    place.line = finding.line;
    return copy_message(&place.base);
}

Hydra__V1__Place *places_find(places *places, const char *path, uint64_t address) {
    program_file *file = find_file(places, path);
    if (!file || !file->module) {
        return NULL;
    }
    for (size_t i = 0; i < file->known_count; i++) {
        if (file->known[i].address == address) {
            return file->known[i].place;
        }
    }
    if (file->known_count == PLACES_MOST_PER_FILE) {
        return NULL;
    }
    file->known = grow(file->known, file->known_count, sizeof *file->known);
    known_place *added = &file->known[file->known_count++];
    *added = (known_place){address, look_up(file->module, address)};
    return added->place;
}
