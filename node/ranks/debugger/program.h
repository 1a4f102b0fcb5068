/* The files that a rank's code comes from, and which of them are the user's own. */
#ifndef HYDRA_NODE_RANKS_DEBUGGER_PROGRAM_H
#define HYDRA_NODE_RANKS_DEBUGGER_PROGRAM_H

#include <sys/types.h>

#include "hydra/v1/ranks.pb-c.h"
#include "node/ranks/debugger/mi.h"

typedef struct loaded_library {
    char *path;
    uint64_t start;
    uint64_t end;
} loaded_library;

/* Zeroed but for its process, it has no library. */
typedef struct program {
    pid_t process;
    loaded_library *libraries;
    size_t library_count;
} program;

void program_forget_libraries(program *program);

/* Follows gdb's notices of libraries that come and go, and ignores the others. */
void program_note(program *program, const mi_value *notice);

/* For part_free(). */
Hydra__V1__Frame *program_describe_frame(const program *program, const mi_value *where);

/* Where to look for source that has moved since it was compiled, like PATH. For free(). */
char *program_source_path(const program *program);

/* Why gdb knows no source of it, and what to do. For free(). */
char *program_explain_no_source(const program *program);

/* It has ended, and its tracer has yet to let its parent know. */
bool program_is_dead(const program *program);

/* If it is a shell that runs one command, it becomes that command. */
void program_look_past_shells(program *program);

bool is_recording_library(const char *path);

/* The system's, MPI's or Hydra's, whether or not it has debug information. */
bool is_foreign_library(const char *path);
bool is_foreign_source(const char *path);

/* Whether `name` is the path, or its last components. */
bool path_ends_with(const char *path, const char *name);

#endif
