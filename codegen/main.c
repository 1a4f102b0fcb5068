/*
 * protoc-gen-hydra: the protoc plugin behind --hydra_out.
 *
 * It links the request's files (model), refuses what C cannot express (check) and picks C names
 * (naming). It writes services itself (stubs). Messages are protoc-gen-c's work: it gets an edited
 * request (edit), and its answer is finished (mend) and extended (additions).
 */
#include <hydra/base.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "codegen/additions.h"
#include "codegen/check.h"
#include "codegen/embedded_stubs.h"
#include "codegen/mend.h"
#include "codegen/naming.h"
#include "codegen/packing.h"
#include "codegen/plugin.h"
#include "codegen/spelling.h"
#include "codegen/stubs.h"

#define EXIT_USAGE 2
#define OUTPUTS_PER_FILE 4

static const char usage[] =
    "Usage: protoc --hydra_out=DIR [--hydra_opt=nanopb] FILE.proto...\n"
    "\n"
    "protoc-gen-hydra is a plugin for protoc, which finds it on PATH. For foo.proto it writes\n"
    "foo.pb-c.h and foo.pb-c.c with the messages, and foo.hydra.h and foo.hydra.c with the\n"
    "services. Build them with the flags from \"pkg-config --cflags --libs hydra-rpc\".\n"
    "\n"
    "Options:\n"
    "  --hydra_out=DIR     where protoc puts the files\n"
    "  --hydra_opt=nanopb  write the embedded client's stubs, and leave messages to --nanopb_out\n"
    "\n"
    "Example:\n"
    "  protoc --hydra_out=. greeter.proto\n";

/* A file that protoc asked for, rather than one that is only imported. */
typedef struct target {
    const file *file;
    const char *added_declarations;
    const char *added_definitions;
} target;

static char *output_name(const file *file, const char *extension) {
    return format("%s%s", file_stem(file->name), extension);
}

static void add_output(generator_response *response, const file *file, const char *extension,
                       char *content) {
    generated_file *output = allocate(1, sizeof *output);
    google__protobuf__compiler__code_generator_response__file__init(output);
    output->name = output_name(file, extension);
    output->content = content;
    response->file[response->n_file++] = output;
}

static const char *find_output(const generator_response *response, const char *name) {
    for (size_t i = 0; i < response->n_file; i++) {
        if (response->file[i]->name && strcmp(response->file[i]->name, name) == 0) {
            return response->file[i]->content;
        }
    }
    return NULL;
}

static const char *add_messages(generator_response *response, const target *target,
                                const generator_response *messages, const disguises *disguises) {
    const file *file = target->file;
    const char *header = find_output(messages, output_name(file, ".pb-c.h"));
    const char *source = find_output(messages, output_name(file, ".pb-c.c"));
    char *mended = source ? mend_source(source, target->added_definitions, file, disguises) : NULL;
    if (!header || !mended) {
        return format("%s: protoc-gen-c wrote code that Hydra does not recognise (use the one in "
                      "the package protobuf-c-compiler 1.4)",
                      file->name);
    }
    add_output(response, file, ".pb-c.h",
               mend_header(header, target->added_declarations, file, disguises));
    add_output(response, file, ".pb-c.c", mended);
    return NULL;
}

static const char *write_files(generator_request *request, const model *model,
                               generator_response *response) {
    size_t count = request->n_file_to_generate;
    target *targets = allocate(count, sizeof *targets);
    response->file = allocate(count * OUTPUTS_PER_FILE, sizeof *response->file);
    for (size_t i = 0; i < count; i++) {
        const file *file = table_get(&model->files_by_name, request->file_to_generate[i]);
        targets[i] = (target){file, write_added_declarations(file), write_added_definitions(file)};
        add_output(response, file, ".hydra.h", write_stub_header(file));
        add_output(response, file, ".hydra.c", write_stub_source(file));
    }

    disguises disguises = edit_request(request, model);
    generator_response *messages = NULL;
    const char *error = run_protoc_gen_c(request, &messages);
    for (size_t i = 0; !error && i < count; i++) {
        error = add_messages(response, &targets[i], messages, &disguises);
    }
    return error;
}

static const char *write_embedded_files(const generator_request *request, model *model,
                                        generator_response *response) {
    const char *error = name_embedded_stubs(model);
    response->file =
        allocate(request->n_file_to_generate * OUTPUTS_PER_FILE, sizeof *response->file);
    for (size_t i = 0; !error && i < request->n_file_to_generate; i++) {
        const file *file = table_get(&model->files_by_name, request->file_to_generate[i]);
        add_output(response, file, ".hydra.h", write_embedded_header(file));
        add_output(response, file, ".hydra.c", write_embedded_source(file));
    }
    return error;
}

/* Returns NULL, or an error for protoc to print. */
static const char *generate(generator_request *request, generator_response *response) {
    const char *option = request->parameter ? request->parameter : "";
    bool is_embedded = strcmp(option, "nanopb") == 0;
    if (*option && !is_embedded) {
        return format("unknown option \"%s\" (the only one is nanopb)", option);
    }
    model *model = build_model(request);
    const char *error = NULL;
    for (size_t i = 0; !error && i < model->file_count; i++) {
        error = check_file(&model->files[i]);
    }
    if (!error) {
        error = assign_names(model);
    }
    if (error) {
        return error;
    }
    return is_embedded ? write_embedded_files(request, model, response)
                       : write_files(request, model, response);
}

static int answer_protoc(void) {
    ProtobufCBinaryData input = read_all(STDIN_FILENO);
    generator_request *request =
        unpack(input, &google__protobuf__compiler__code_generator_request__descriptor);
    const char *unreadable = request ? NULL : find_unreadable(input);
    if (unreadable) {
        fprintf(stderr,
                "%s: protobuf-c cannot read a custom option that holds a group (make the "
                "group a nested message)\n",
                unreadable);
        return EXIT_FAILURE;
    }
    if (!request) {
        fputs("protoc-gen-hydra: cannot read the request: it is not from protoc\n", stderr);
        return EXIT_FAILURE;
    }
    generator_response response = GOOGLE__PROTOBUF__COMPILER__CODE_GENERATOR_RESPONSE__INIT;
    response.has_supported_features = true;
    response.supported_features =
        GOOGLE__PROTOBUF__COMPILER__CODE_GENERATOR_RESPONSE__FEATURE__FEATURE_PROTO3_OPTIONAL;
    response.error = (char *)generate(request, &response);
    if (response.error) {
        response.n_file = 0;
    }
    if (!write_message(STDOUT_FILENO, &response.base)) {
        perror("protoc-gen-hydra: cannot answer protoc");
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}

int main(int argc, char **argv) {
    if (argc == 2 && strcmp(argv[1], "--version") == 0) {
        puts("protoc-gen-hydra " HYDRA_VERSION);
        return EXIT_SUCCESS;
    }
    if (argc == 2 && (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0)) {
        fputs(usage, stdout);
        return EXIT_SUCCESS;
    }
    if (argc > 1 || isatty(STDIN_FILENO)) {
        fputs(usage, stderr);
        return EXIT_USAGE;
    }
    signal(SIGPIPE, SIG_IGN);
    int result = answer_protoc();
    release_memory();
    return result;
}
