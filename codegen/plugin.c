/* Reads and writes whole messages, and runs protoc-gen-c as protoc would. */
#include "codegen/plugin.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "codegen/packing.h"

#define PROGRAM "protoc-gen-c"

ProtobufCBinaryData read_all(int descriptor) {
    text input = {0};
    char chunk[BUFSIZ];
    for (ssize_t count; (count = read(descriptor, chunk, sizeof chunk)) != 0;) {
        if (count > 0) {
            append_part(&input, chunk, (size_t)count);
        } else if (errno != EINTR) {
            return (ProtobufCBinaryData){0};
        }
    }
    return (ProtobufCBinaryData){input.length, (uint8_t *)text_string(&input)};
}

bool write_message(int descriptor, const ProtobufCMessage *message) {
    ProtobufCBinaryData packed = pack(message);
    for (size_t written = 0; written < packed.len;) {
        ssize_t count = write(descriptor, packed.data + written, packed.len - written);
        if (count >= 0) {
            written += (size_t)count;
        } else if (errno != EINTR) {
            return false;
        }
    }
    return true;
}

/* Returns 0 or an errno value. */
static int spawn(int input, int output, pid_t *child) {
    char *arguments[] = {PROGRAM, NULL};
    posix_spawn_file_actions_t actions;
    int error = posix_spawn_file_actions_init(&actions);
    if (error) {
        return error;
    }
    error = posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    if (!error) {
        error = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    }
    if (!error) {
        error = posix_spawnp(child, PROGRAM, &actions, NULL, arguments, environ);
    }
    if (error == ENOENT) {
        error = posix_spawn(child, "/usr/bin/" PROGRAM, &actions, NULL, arguments, environ);
    }
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

static bool succeeded(pid_t child) {
    int status = 0;
    return waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == 0;
}

const char *run_protoc_gen_c(const generator_request *request, generator_response **response) {
    int to_child[2];
    int from_child[2];
    if (pipe2(to_child, O_CLOEXEC) != 0 || pipe2(from_child, O_CLOEXEC) != 0) {
        return format("cannot make a pipe to " PROGRAM ": %s", strerror(errno));
    }
    pid_t child = 0;
    int error = spawn(to_child[0], from_child[1], &child);
    close(to_child[0]);
    close(from_child[1]);

    /* A plugin reads all of its request before it answers, so neither side waits for ever. */
    bool sent = !error && write_message(to_child[1], &request->base);
    close(to_child[1]);
    *response = unpack(read_all(from_child[0]),
                       &google__protobuf__compiler__code_generator_response__descriptor);
    close(from_child[0]);

    if (error) {
        return format("cannot run " PROGRAM ": %s (install the package protobuf-c-compiler)",
                      strerror(error));
    }
    if (!succeeded(child) || !sent || !*response) {
        return PROGRAM " failed (Hydra needs the one in the package protobuf-c-compiler 1.4)";
    }
    return (*response)->error ? format(PROGRAM ": %s", (*response)->error) : NULL;
}
