/* Asking a server's management controller for its sensors. */
#include "node/monitor/ipmi.h"

#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cluster/program/clock.h"
#include "cluster/program/log.h"
#include "cluster/program/memory.h"

/* A controller takes seconds to list its sensors. This is also the most time that it gets. */
#define INTERVAL_MS (60 * MS_PER_SECOND)
#define OUTPUT_MAX_BYTES ((size_t)256 * 1024)

static const ipmi_reading no_reading = {NAN, NAN, NAN};

struct ipmi {
    node *node;
    struct event *timer;
    helper *helper;
    char *output;
    size_t output_bytes;
    ipmi_reading reading;
    bool has_warned;
};

/* ---- In the helper ---- */

static bool run_command(char *const *words, hydra_status *verdict) {
    pid_t child;
    int error = posix_spawnp(&child, words[0], NULL, NULL, words, environ);
    if (error) {
        return hydra_status_set(verdict, HYDRA_NOT_FOUND, "cannot run %s: %s", words[0],
                                strerror(error));
    }
    waitpid(child, NULL, 0);
    return true;
}

/* Many controllers lack one of the two commands, so only the output counts. */
bool run_ipmitool(char **arguments, hydra_status *verdict) {
    (void)arguments;
    return run_command((char *[]){"ipmitool", "dcmi", "power", "reading", NULL}, verdict) &&
           run_command((char *[]){"ipmitool", "sdr", "elist", "full", NULL}, verdict);
}

/* ---- In the daemon ---- */

static void on_output(ProtobufCBinaryData chunk, void *context) {
    ipmi *ipmi = context;
    if (ipmi->output_bytes + chunk.len <= OUTPUT_MAX_BYTES) {
        ipmi->output = must(realloc(ipmi->output, ipmi->output_bytes + chunk.len + 1));
        memcpy(ipmi->output + ipmi->output_bytes, chunk.data, chunk.len);
        ipmi->output_bytes += chunk.len;
        ipmi->output[ipmi->output_bytes] = '\0';
    }
}

static void on_done(const hydra_status *verdict, void *context) {
    ipmi *ipmi = context;
    ipmi->helper = NULL;
    ipmi->reading = parse_ipmi_output(ipmi->output ? ipmi->output : "");
    free(ipmi->output);
    ipmi->output = NULL;
    ipmi->output_bytes = 0;
    if (verdict->code != HYDRA_OK && !ipmi->has_warned) {
        log_warning("reports lack the IPMI sensors: %s", verdict->message);
    }
    ipmi->has_warned = verdict->code != HYDRA_OK;
}

static void on_timer(evutil_socket_t fd, short events, void *context) {
    (void)fd;
    (void)events;
    ipmi *ipmi = context;
    if (ipmi->helper) {
        helper_abandon(ipmi->helper);
        on_done(&(hydra_status){HYDRA_DEADLINE_EXCEEDED, "ipmitool took over a minute"}, ipmi);
    }
    helper_order order = {
        .arguments = (const char *[]){IPMI_HELPER, NULL},
        .input = -1,
        .output = on_output,
        .done = on_done,
        .context = ipmi,
    };
    hydra_status status;
    ipmi->helper = helper_start(ipmi->node, &order, &status);
    if (!ipmi->helper) {
        on_done(&status, ipmi);
    }
    timer_start(ipmi->timer, INTERVAL_MS);
}

static bool has_device(const char *root) {
    static const char *const devices[] = {"/dev/ipmi0", "/dev/ipmi/0", "/dev/ipmidev/0"};
    bool is_found = false;
    for (size_t i = 0; i < COUNT_OF(devices); i++) {
        char *device = format_text("%s%s", root, devices[i]);
        is_found |= access(device, R_OK | W_OK) == 0;
        free(device);
    }
    return is_found;
}

ipmi *ipmi_start(node *node, const char *root) {
    if (!has_device(root)) {
        return NULL;
    }
    ipmi *ipmi = allocate(1, sizeof *ipmi);
    *ipmi = (struct ipmi){.node = node, .reading = no_reading};
    ipmi->timer = must(evtimer_new(node->loop.base, on_timer, ipmi));
    timer_start(ipmi->timer, 0);
    return ipmi;
}

void ipmi_destroy(ipmi *ipmi) {
    if (ipmi) {
        helper_abandon(ipmi->helper);
        event_free(ipmi->timer);
        free(ipmi->output);
        free(ipmi);
    }
}

ipmi_reading ipmi_latest(const ipmi *ipmi) {
    return ipmi ? ipmi->reading : no_reading;
}
