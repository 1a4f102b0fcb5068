/* Showing an exec's events. */
#include "hydractl/nodes/exec_view.h"

#include <search.h>
#include <string.h>

#include "cluster/files.h"
#include "cluster/name.h"
#include "cluster/program/memory.h"
#include "cluster/program/name_list.h"
#include "cluster/program/process.h"
#include "hydractl/nodes/gather.h"
#include "hydractl/nodes/line_writer.h"
#include "hydractl/report.h"

typedef struct node_view {
    char name[HYDRA_NODE_NAME_SIZE]; /* first, so that a view can be compared as its name */
    size_t number;
    line_source output;
    line_source errors;
    char *failure;
    bool is_still_running;
} node_view;

struct exec_view {
    line_writer output;
    line_writer errors;
    gather *gather; /* takes the output instead, if it is merged */
    node_view **nodes;
    size_t node_count;
    void *by_name; /* a tsearch() tree that owns the nodes */
};

exec_view *exec_view_create(bool labels, bool merges, hydra_status *status) {
    gather *gather = merges ? gather_create(status) : NULL;
    if (merges && !gather) {
        return NULL;
    }
    exec_view *view = allocate(1, sizeof *view);
    view->output = (line_writer){.stream = stdout, .labels = labels};
    view->errors = (line_writer){.stream = stderr, .labels = labels};
    view->gather = gather;
    return view;
}

static int compare_names(const void *a, const void *b) {
    return strcmp(a, b);
}

static node_view *find_node(exec_view *view, const char *name) {
    node_view **found = tfind(name, &view->by_name, compare_names);
    if (found) {
        return *found;
    }
    node_view *node = allocate(1, sizeof *node);
    snprintf(node->name, sizeof node->name, "%s", name);
    node->number = view->node_count;
    node->output.name = node->name;
    node->errors.name = node->name;
    must(tsearch(node, &view->by_name, compare_names));
    view->nodes = grow(view->nodes, view->node_count, sizeof node);
    view->nodes[view->node_count++] = node;
    return node;
}

bool exec_view_show(exec_view *view, const Hydra__V1__ExecEvent *event, hydra_status *status) {
    if (!hy_name_check(event->node, status)) {
        return false;
    }
    node_view *node = find_node(view, event->node);
    node->is_still_running = event->still_running;
    const Hydra__V1__Progress *progress = event->progress;
    if (!progress) {
        return true;
    }
    ProtobufCBinaryData output = progress->output;
    if (!view->gather) {
        line_writer_add(&view->output, &node->output, output.data, output.len);
    } else if (!gather_add(view->gather, node->number, node->name, output.data, output.len,
                           status)) {
        return false;
    }
    line_writer_add(&view->errors, &node->errors, progress->error_output.data,
                    progress->error_output.len);
    if (progress->outcome) {
        line_writer_end(&view->output, &node->output);
        line_writer_end(&view->errors, &node->errors);
        if (!node->failure && !outcome_succeeded(progress->outcome)) {
            node->failure = outcome_describe(progress->outcome);
        }
    }
    return fflush(stdout) == 0 || hy_file_error(status, "write to", "standard output");
}

/* Reports the failure of node `first` once, for all the nodes that share it. */
static void report_failure_group(exec_view *view, size_t first) {
    char *failure = copy_text(view->nodes[first]->failure);
    name_list names = {0};
    for (size_t i = first; i < view->node_count; i++) {
        node_view *node = view->nodes[i];
        if (node->failure && !strcmp(node->failure, failure)) {
            name_list_add(&names, node->name);
            free(node->failure);
            node->failure = NULL;
        }
    }
    char *folded = name_list_fold(&names);
    report_note("%s: %s", folded, failure);
    free(folded);
    free(failure);
}

static void report_still_running(const exec_view *view) {
    name_list names = {0};
    for (size_t i = 0; i < view->node_count; i++) {
        if (view->nodes[i]->is_still_running) {
            name_list_add(&names, view->nodes[i]->name);
        }
    }
    char *folded = name_list_fold(&names);
    if (folded[0]) {
        report_note("%s: still running", folded);
    }
    free(folded);
}

exit_status exec_view_close(exec_view *view) {
    for (size_t i = 0; i < view->node_count; i++) {
        line_writer_end(&view->output, &view->nodes[i]->output);
        line_writer_end(&view->errors, &view->nodes[i]->errors);
    }
    hydra_status status;
    exit_status result = EXIT_OK;
    if (view->gather && !gather_print(view->gather, stdout, view->output.labels, &status)) {
        result = report_status(&status);
    }
    for (size_t i = 0; i < view->node_count; i++) {
        if (view->nodes[i]->failure) {
            report_failure_group(view, i);
            result = EXIT_FAILED;
        }
    }
    report_still_running(view);
    gather_destroy(view->gather);
    tdestroy(view->by_name, free);
    free(view->nodes);
    free(view);
    return result;
}
