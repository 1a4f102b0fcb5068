/* The flags that map and submit share, and the job that they describe. */
#include "hydractl/jobs/job_plan.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#include "cluster/archive/format.h"
#include "cluster/name.h"
#include "cluster/program/memory.h"
#include "cluster/program/process.h"
#include "cluster/program/rank_set.h"
#include "cluster/program/text.h"
#include "hydractl/duration.h"
#include "hydractl/jobs/index_ranges.h"
#include "hydractl/report.h"

#define MOST_PRIORITY 1000
#define MOST_REPEATS 100
#define SHOWN_NAMES_SIZE 200

static bool refuse(hydra_status *status, const char *cause) {
    return hydra_status_set(status, HYDRA_INVALID_ARGUMENT, "%s", cause);
}

/* ---- How it runs ---- */

static bool read_numbers(const invocation *invocation, Hydra__V1__JobSpec *spec) {
    if (flag_given(invocation, "max-fails")) {
        hydra__v1__job_spec__set_max_fails(spec, 0);
    }
    return flag_int32(invocation, "priority", -MOST_PRIORITY, MOST_PRIORITY, &spec->priority) &&
           flag_int32(invocation, "max-running", 0, INT32_MAX, &spec->max_running) &&
           flag_int32(invocation, "retries", 0, MOST_REPEATS, &spec->retries) &&
           flag_int32(invocation, "max-node-losses", 1, MOST_REPEATS, &spec->max_node_losses) &&
           flag_integer(invocation, "max-fails", 0, JOB_MAX_TASKS, &spec->max_fails) &&
           flag_duration(invocation, "time-limit", &spec->process->timeout_ms);
}

static bool check_gang_command(const invocation *invocation) {
    const char *program = invocation->argument_count > 0 ? basename(invocation->arguments[0]) : "";
    const char *suffix = strrchr(program, '.');
    if (!fnmatch("mpiexec*", program, 0) || !fnmatch("mpirun*", program, 0)) {
        report_usage(invocation, "--mpi starts the ranks itself, so leave out %s", program);
    } else if (suffix &&
               (!strcmp(suffix, ".c") || !strcmp(suffix, ".cc") || !strcmp(suffix, ".cpp"))) {
        report_usage(invocation,
                     "%s must be built first: by mpicc, by a --unit's deploy.sh, or by "
                     "\"hydractl debug --source\"",
                     program);
    } else {
        return true;
    }
    return false;
}

static bool read_gang(const invocation *invocation, job_plan *plan) {
    Hydra__V1__GangSpec *gang = &plan->gang;
    hydra__v1__gang_spec__init(gang);
    gang->records_messages = flag_given(invocation, "record-messages");
    if (flag_given(invocation, "mpi")) {
        plan->spec.gang = gang;
    } else if (gang->records_messages || flag_given(invocation, "ranks-per-node")) {
        report_usage(invocation, "--%s needs --mpi",
                     gang->records_messages ? "record-messages" : "ranks-per-node");
        return false;
    }
    return (!plan->spec.gang || check_gang_command(invocation)) &&
           flag_int32(invocation, "mpi", 1, GANG_MAX_RANKS, &gang->rank_count) &&
           flag_int32(invocation, "ranks-per-node", 1, GANG_MAX_RANKS_PER_NODE,
                      &gang->ranks_per_node);
}

static bool read_prerequisites(const invocation *invocation, Hydra__V1__JobSpec *spec,
                               hydra_status *status) {
    bool ok = true;
    int position = 0;
    for (const char *value; ok && (value = flag_next(invocation, "after", &position));) {
        char *list = copy_text(value);
        for (char *rest = list; ok && rest;) {
            spec->after = grow(spec->after, spec->n_after, sizeof *spec->after);
            ok = parse_job_name(strsep(&rest, ","), &spec->after[spec->n_after++]) ||
                 hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                  "--after needs a job's id or \"last\", not \"%s\"", value);
        }
        free(list);
    }
    return ok;
}

static bool read_outputs(const invocation *invocation, job_plan *plan, hydra_status *status) {
    int position = 0;
    for (const char *glob; (glob = flag_next(invocation, "output", &position));) {
        if (!glob[0] || !hy_entry_name_clean(glob, &(path){0}, NULL)) {
            return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                                    "--output \"%s\" must name files beneath the task's directory: "
                                    "give a relative path with no \"..\"",
                                    glob);
        }
        word_list_take(&plan->outputs, copy_text(glob));
        plan->spec.outputs = plan->outputs.words;
        plan->spec.n_outputs = plan->outputs.count;
    }
    return true;
}

static bool read_image(const invocation *invocation, job_plan *plan, hydra_status *status) {
    const char *name = flag_value(invocation, "vm");
    if (!name) {
        return true;
    }
    hydra__v1__image__init(&plan->image);
    plan->image.name = (char *)name;
    plan->spec.image = &plan->image;
    return hy_name_check(name, NULL) ||
           hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                            "--vm needs the name of an image in the library, not \"%s\": see "
                            "\"hydractl image list\" and \"hydractl image add\"",
                            name);
}

/* ---- Where its tasks come from ---- */

static entry_format read_format(const invocation *invocation) {
    bool has_header = flag_given(invocation, "header");
    const char *separator = flag_value(invocation, "colsep");
    if (!separator && has_header) {
        separator = ",";
    } else if (separator && !strcmp(separator, "\\t")) {
        separator = "\t";
    }
    return (entry_format){{separator, flag_given(invocation, "null") ? '\0' : '\n'}, has_header};
}

static bool check_format(const invocation *invocation, hydra_status *status) {
    entry_format format = read_format(invocation);
    const char *separator = format.syntax.separator;
    if (separator && (!separator[0] || strpbrk(separator, "\"\r\n\\"))) {
        return refuse(status, "--colsep needs the text between columns, such as , or \\t, and "
                              "not a pattern, a quote or a line end");
    }
    bool has_value = invocation->argument_count > 0 && !strcmp(invocation->arguments[0], ":");
    return !(format.has_header && has_value) ||
           refuse(status, "--header takes no value: leave out the \":\"");
}

static bool choose_tasks(const invocation *invocation, job_plan *plan, bool reads_by_default,
                         hydra_status *status) {
    const char *ranges = flag_value(invocation, "array");
    bool has_lines = flag_given(invocation, "each-line") || flag_given(invocation, "null") ||
                     read_format(invocation).syntax.separator;
    if (plan->spec.gang) {
        plan->spec.verbatim = true;
        return !(ranges || has_lines) ||
               refuse(status, "with --mpi the tasks are the ranks: leave out --array and the flags "
                              "for lines");
    }
    if (ranges && has_lines) {
        return refuse(status, "give --array or the flags for lines, but not both");
    }
    if (!ranges && (has_lines || reads_by_default)) {
        plan->reads_entries = true;
        return check_format(invocation, status);
    }
    plan->spec.verbatim = !ranges;
    return index_ranges_parse(ranges ? ranges : "1", &plan->spec, status);
}

static bool open_entries(const invocation *invocation, job_plan *plan, hydra_status *status) {
    const char *file = flag_value(invocation, "each-line");
    entry_format format = read_format(invocation);
    bool ok = entry_reader_open(&plan->reader, file ? file : "-", format, status);
    plan->spec.has_columns = format.syntax.separator != NULL;
    plan->spec.column_names = plan->reader.column_names.words;
    plan->spec.n_column_names = plan->reader.column_names.count;
    return ok;
}

static void sort_inputs(const invocation *invocation, job_plan *plan) {
    int position = 0;
    for (const char *input; (input = flag_next(invocation, "input", &position));) {
        bool is_own = placeholders_appear_in(&plan->spec, input);
        word_list_take(is_own ? &plan->own_inputs : &plan->shared_inputs, copy_text(input));
    }
    plan->spec.adds_array_tasks = plan->spec.n_array > 0 && plan->own_inputs.count > 0;
}

/* ---- Braces that were probably meant as placeholders ---- */

typedef struct brace_survey {
    bool has_empty_braces;
    const char *stray; /* the first "{word}" that is not a placeholder */
} brace_survey;

static bool starts_braced_word(const char *text) {
    size_t length = 1;
    while (isalnum((unsigned char)text[length]) || text[length] == '_' || text[length] == '-') {
        length++;
    }
    return length > 1 && text[length] == '}';
}

static void survey_word(const Hydra__V1__JobSpec *spec, const char *word, brace_survey *survey) {
    for (const char *brace = word; (brace = strchr(brace, '{')); brace++) {
        bool is_variable = brace > word && brace[-1] == '$';
        survey->has_empty_braces |= brace[1] == '}';
        if (!survey->stray && !is_variable && starts_braced_word(brace) &&
            !placeholder_starts(spec, brace)) {
            survey->stray = brace;
        }
    }
}

static void list_names(const word_list *names, char text[SHOWN_NAMES_SIZE]) {
    char *list = copy_text("");
    for (size_t i = 0; i < names->count && strlen(list) < SHOWN_NAMES_SIZE; i++) {
        char *longer = format_text("%s%s{%s}", list, i ? " " : "", (char *)names->words[i].data);
        free(list);
        list = longer;
    }
    escape_text(list, text, SHOWN_NAMES_SIZE);
    free(list);
}

/* A misspelt column would otherwise run every task with the wrong text. */
static bool check_braces(const invocation *invocation, const job_plan *plan, hydra_status *status) {
    brace_survey survey = {0};
    static const char *const flags[] = {"shell", "input", "output"};
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        int position = 0;
        for (const char *value; (value = flag_next(invocation, flags[i], &position));) {
            survey_word(&plan->spec, value, &survey);
        }
    }
    for (int i = 0; i < invocation->argument_count; i++) {
        survey_word(&plan->spec, invocation->arguments[i], &survey);
    }
    if (plan->spec.verbatim && survey.has_empty_braces) {
        report_note(
            plan->spec.gang
                ? "every rank gets the same words, and {} stays as it is"
                : "with no --array or --each-line there is one task, and {} stays as it is");
    }
    if (!survey.stray || plan->spec.n_column_names == 0) {
        return true;
    }
    char names[SHOWN_NAMES_SIZE];
    list_names(&plan->reader.column_names, names);
    return hydra_status_set(status, HYDRA_INVALID_ARGUMENT,
                            "%.*s is not a column: with this --colsep, the first row names %s (if "
                            "the braces are the program's own, put a space inside them)",
                            (int)strcspn(survey.stray, "}") + 1, survey.stray, names);
}

/* ---- The whole ---- */

static bool check_placeholders(const invocation *invocation, const job_plan *plan,
                               hydra_status *status) {
    size_t column_count = plan->reader.column_count;
    return placeholders_check(&plan->spec, column_count ? column_count : TABLE_MAX_COLUMNS,
                              status) &&
           check_braces(invocation, plan, status);
}

exit_status job_plan_read(job_plan *plan, const invocation *invocation, bool reads_by_default) {
    *plan = (job_plan){.spec = HYDRA__V1__JOB_SPEC__INIT, .unit = flag_value(invocation, "unit")};
    Hydra__V1__JobSpec *spec = &plan->spec;
    spec->process = process_from_flags(invocation);
    spec->shell = flag_given(invocation, "shell");
    spec->name = flag_or_empty(invocation, "name");
    if (!spec->process || !read_numbers(invocation, spec) || !read_gang(invocation, plan) ||
        !placement_from_flags(invocation, spec)) {
        return EXIT_USAGE;
    }
    hydra_status status;
    if (!read_prerequisites(invocation, spec, &status) ||
        !read_outputs(invocation, plan, &status) || !read_image(invocation, plan, &status) ||
        !choose_tasks(invocation, plan, reads_by_default, &status)) {
        return report_usage(invocation, "%s", status.message);
    }
    if (plan->reads_entries && !open_entries(invocation, plan, &status)) {
        return report_status(&status);
    }
    sort_inputs(invocation, plan);
    return check_placeholders(invocation, plan, &status)
               ? EXIT_OK
               : report_usage(invocation, "%s", status.message);
}

void job_plan_free(job_plan *plan) {
    entry_reader_close(&plan->reader);
    word_list_free(&plan->shared_inputs);
    word_list_free(&plan->own_inputs);
    word_list_free(&plan->outputs);
    index_ranges_free(&plan->spec);
    free(plan->spec.after);
    placement_free(&plan->spec);
    hydra_message_free(plan->spec.process);
}

bool job_plan_runs_in_place(const job_plan *plan) {
    return !plan->unit && plan->shared_inputs.count + plan->own_inputs.count == 0 &&
           !plan->spec.image;
}

bool job_plan_adds_tasks(const job_plan *plan) {
    return plan->reads_entries || plan->spec.adds_array_tasks;
}
