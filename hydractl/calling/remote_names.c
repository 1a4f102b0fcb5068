/* Finding the service or method that a user names, and saying what there is instead. */
#include "hydractl/calling/remote_names.h"

#include <string.h>

#include "cluster/program/memory.h"
#include "hydractl/report.h"

#define MOST_CHOICES_SHOWN 40

bool method_name_split(const char *name, method_name *parts) {
    name += name[0] == '/';
    const char *separator = strchr(name, '/') ? strchr(name, '/') : strrchr(name, '.');
    if (!separator) {
        return false;
    }
    *parts = (method_name){copy_bytes(name, (size_t)(separator - name)), separator + 1};
    return true;
}

static void print_choice(size_t index, const char *name) {
    if (index <= MOST_CHOICES_SHOWN) {
        fputs("  ", stderr);
        print_text(stderr, index < MOST_CHOICES_SHOWN ? name : "and more: see \"hydractl list\"");
        fputc('\n', stderr);
    }
}

exit_status report_unknown_symbol(const remote *remote, const char *kind, const char *name) {
    service_list list;
    remote_list_services(remote, &list, &(hydra_status){0});
    bool undescribed = false;
    for (size_t i = 0; i < list.count; i++) {
        undescribed = undescribed || strcmp(list.names[i], name) == 0;
    }
    if (undescribed) {
        report_failure("%s serves %s, but has no definition of it", remote->target, name);
    } else {
        report_failure("%s has no %s \"%s\". Names start with their package.%s", remote->target,
                       kind, name, list.count ? " Its services are:" : "");
        for (size_t i = 0; i < list.count; i++) {
            print_choice(i, list.names[i]);
        }
    }
    service_list_free(&list);
    return EXIT_FAILED;
}

exit_status report_unknown_method(const hydra_schema *schema, const char *service,
                                  const char *method) {
    if (!hydra_schema_method_at(schema, service, 0)) {
        return report_failure("%s is not a service that has methods", service);
    }
    if (method[0]) {
        report_failure("%s has no method \"%s\". Its methods are:", service, method);
    } else {
        report_failure("%s is a service. Name one of its methods:", service);
    }
    const hydra_schema_method *choice;
    for (size_t i = 0; (choice = hydra_schema_method_at(schema, service, i)); i++) {
        print_choice(i, choice->name);
    }
    return EXIT_FAILED;
}

hydra_schema *remote_fetch_service(const remote *remote, const char *service) {
    hydra_status status;
    hydra_schema *schema = remote_fetch_schema(remote, service, &status);
    if (!schema && status.code == HYDRA_NOT_FOUND) {
        report_unknown_symbol(remote, "service", service);
    } else if (!schema) {
        report_status(&status);
    }
    return schema;
}

static exit_status report_unknown(const remote *remote, const char *name) {
    method_name parts = {0};
    hydra_schema *schema = remote_fetch_schema(remote, name, &(hydra_status){0});
    if (schema) {
        report_unknown_method(schema, name, "");
    } else if (!method_name_split(name, &parts)) {
        report_unknown_symbol(remote, "service", name);
    } else {
        /* Without a slash, the last part may be a service's name as well as a method's. */
        report_unknown_symbol(remote, "service", strchr(name, '/') ? parts.service : name);
    }
    hydra_schema_destroy(schema);
    free(parts.service);
    return EXIT_FAILED;
}

exit_status remote_with_method(const invocation *invocation, const remote *remote,
                               method_command *body) {
    const char *name = invocation->arguments[1];
    method_name parts = {0};
    hydra_status status = {HYDRA_NOT_FOUND, ""};
    hydra_schema *schema = method_name_split(name, &parts)
                               ? remote_fetch_schema(remote, parts.service, &status)
                               : NULL;
    exit_status result;
    if (!schema) {
        result =
            status.code == HYDRA_NOT_FOUND ? report_unknown(remote, name) : report_status(&status);
    } else {
        const hydra_schema_method *method = hydra_schema_find_method(schema, name);
        result = method ? body(invocation, remote, schema, method)
                        : report_unknown_method(schema, parts.service, parts.method);
    }
    hydra_schema_destroy(schema);
    free(parts.service);
    return result;
}
