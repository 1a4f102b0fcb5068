/* Finding the program's MPI, to which this library is not linked, and what is known of MPICH's. */
#include <dlfcn.h>
#include <link.h>
#include <string.h>

#include "node/ranks/recording/library/library.h"

#define VERSION_PREFIX "MPICH Version"

/* A handle has two bits for how its object is stored, and then four for what that is. */
#define STORAGE_BITS 0xc0000000U
#define BUILT_IN 0x40000000U
#define KIND_BITS 0x3c000000U
#define BUILT_IN_SIZE_SHIFT 8
#define BUILT_IN_SIZE_MASK 0xff

mpich_functions mpich;

static bool is_own(word function) {
    Dl_info own;
    Dl_info found;
    return dladdr(&mpich, &own) && dladdr(function, &found) && own.dli_fbase == found.dli_fbase;
}

/* An interpreter loads MPI where RTLD_NEXT does not look. */
static word find_in_any_library(const char *name) {
    word function = NULL;
    for (const struct link_map *map = _r_debug.r_map; map && !function; map = map->l_next) {
        void *library = map->l_name[0] ? dlopen(map->l_name, RTLD_LAZY | RTLD_NOLOAD) : NULL;
        if (library) {
            function = dlsym(library, name);
            function = function && is_own(function) ? NULL : function;
            dlclose(library);
        }
    }
    return function;
}

word find_function(const char *name) {
    word function = dlsym(RTLD_NEXT, name);
    return function ? function : find_in_any_library(name);
}

#define LOAD(name) (mpich.name = find_function("PMPI_" #name))

bool mpich_load(void) {
    static char version[MPI_MAX_LIBRARY_VERSION_STRING];
    __typeof__(PMPI_Get_library_version) *get_version = find_function("PMPI_Get_library_version");
    int length;
    return get_version && get_version(version, &length) == MPI_SUCCESS &&
           strncmp(version, VERSION_PREFIX, strlen(VERSION_PREFIX)) == 0 &&
           LOAD(Comm_create_keyval) && LOAD(Comm_group) && LOAD(Comm_remote_group) &&
           LOAD(Comm_set_attr) && LOAD(Comm_size) && LOAD(Comm_test_inter) && LOAD(Get_count_c) &&
           LOAD(Group_free) && LOAD(Group_size) && LOAD(Group_translate_ranks) &&
           LOAD(Query_thread) && LOAD(Test_cancelled) && LOAD(Type_size_x);
}

static bool is_like(int handle, int null_handle) {
    return ((unsigned)handle & KIND_BITS) == (unsigned)null_handle &&
           ((unsigned)handle & STORAGE_BITS) != 0;
}

static bool is_built_in(int handle) {
    return ((unsigned)handle & STORAGE_BITS) == BUILT_IN;
}

bool mpich_is_communicator(MPI_Comm handle) {
    return is_like(handle, MPI_COMM_NULL);
}

int64_t mpich_size_bytes(int64_t count, MPI_Datatype type) {
    if (count <= 0 || !is_like(type, MPI_DATATYPE_NULL)) {
        return 0;
    }
    MPI_Count item_bytes = type >> BUILT_IN_SIZE_SHIFT & BUILT_IN_SIZE_MASK;
    if (!is_built_in(type) && mpich.Type_size_x(type, &item_bytes) != MPI_SUCCESS) {
        return 0;
    }
    int64_t size_bytes;
    return __builtin_mul_overflow(count, item_bytes, &size_bytes) ? 0 : size_bytes;
}

bool mpich_is_shared_request(MPI_Request request) {
    return is_built_in(request);
}
