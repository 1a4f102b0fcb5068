/* Collecting findings, and showing them. */
#include "hydractl/doctor/findings.h"

#include <stdarg.h>

#include "cluster/program/memory.h"
#include "hydractl/json_listing.h"
#include "hydractl/report.h"

typedef struct finding {
    const char *check;
    verdict verdict;
    char *text;
    const char *fix;
} finding;

static const char *const verdict_names[] = {"ok", "skipped", "warning", "fault"};

void findings_add(findings *findings, const char *check, verdict verdict, const char *fix,
                  const char *format, ...) {
    char *text;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) < 0) {
        out_of_memory();
    }
    va_end(arguments);
    findings->items = grow(findings->items, findings->count, sizeof(finding));
    findings->items[findings->count++] = (finding){check, verdict, text, fix};
}

static exit_status print_json(const findings *findings) {
    json_t *listing = json_array();
    for (size_t i = 0; i < findings->count; i++) {
        const finding *each = &findings->items[i];
        listing = listing_append(listing, json_pack("{s:s, s:s, s:o, s:s}", "check", each->check,
                                                    "verdict", verdict_names[each->verdict], "text",
                                                    listing_string(each->text), "fix", each->fix));
    }
    return listing_print(listing);
}

static exit_status print_findings(const findings *findings) {
    for (size_t i = 0; i < findings->count; i++) {
        const finding *each = &findings->items[i];
        printf("%-8s %-12s ", verdict_names[each->verdict], each->check);
        print_text(stdout, each->text);
        putchar('\n');
        if (each->fix[0]) {
            printf("%-8s %-12s -> %s\n", "", "", each->fix);
        }
    }
    return EXIT_OK;
}

exit_status findings_show(findings *findings, bool as_json) {
    exit_status result = as_json ? print_json(findings) : print_findings(findings);
    for (size_t i = 0; i < findings->count; i++) {
        result = findings->items[i].verdict == VERDICT_FAULT ? EXIT_FAILED : result;
        free(findings->items[i].text);
    }
    free(findings->items);
    return result;
}
