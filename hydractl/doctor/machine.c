/* Checks of the machine that the doctor runs on, which need no cluster. */
#include <errno.h>
#include <hydra/discovery.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "cluster/opencl.h"
#include "cluster/program/clock.h"
#include "cluster/program/memory.h"
#include "cluster/program/size.h"
#include "hydractl/doctor/checks.h"
#include "hydractl/doctor/trial.h"
#include "hydractl/local/service_unit.h"
#include "hydractl/scratch.h"

#define FULL_BELOW_BYTES (64LL << 20)
#define LOW_BELOW_BYTES (1LL << 30)
#define LOOK_INTERVAL_MS 10

/* ---- The node's program, its settings and its sandbox ---- */

/* Returns whether it runs. */
static bool check_node_program(examination *examination, const char *program) {
    findings *findings = &examination->findings;
    hydra_status said = trial_run(trial_program, (const char *[]){program, "--version", NULL},
                                  examination->timeout_ms);
    if (said.code == HYDRA_UNIMPLEMENTED) {
        findings_add(findings, "versions", VERDICT_OK, "", "hydractl is " HYDRA_VERSION);
    } else if (said.code != HYDRA_OK) {
        findings_add(findings, "versions", VERDICT_FAULT, "install hydra-node again",
                     "%s does not run: %s", program, said.message);
    } else if (strcmp(said.message, "hydra-node " HYDRA_VERSION)) {
        findings_add(findings, "versions", VERDICT_WARNING, "install both from one release",
                     "hydractl is " HYDRA_VERSION ", but %s is %s", program, said.message);
    } else {
        findings_add(findings, "versions", VERDICT_OK, "",
                     "hydractl and hydra-node here are " HYDRA_VERSION);
    }
    return said.code == HYDRA_OK;
}

static void check_settings(examination *examination, const char *program, const char *file) {
    if (access(file, R_OK) != 0) {
        return;
    }
    const char *arguments[] = {program, "--helper", "check-settings", file, NULL};
    hydra_status result = trial_run(trial_program, arguments, examination->timeout_ms);
    if (result.code == HYDRA_OK) {
        findings_add(&examination->findings, "settings", VERDICT_OK, "", "%s is sound", file);
    } else {
        findings_add(&examination->findings, "settings", VERDICT_FAULT,
                     "mend the file, or a node will not start with it", "%s", result.message);
    }
}

static void check_sandbox(examination *examination, const char *program) {
    hydra_status result;
    scratch scratch;
    if (!scratch_create(&scratch, "doctor", &result)) {
        findings_add(&examination->findings, "sandbox", VERDICT_WARNING,
                     "set TMPDIR to a directory that you can write in", "it could not be tried: %s",
                     result.message);
        return;
    }
    const char *arguments[] = {program, "--helper", "try-sandbox", scratch.directory.text, NULL};
    result = trial_run(trial_program, arguments, examination->timeout_ms);
    scratch_remove(&scratch);
    if (result.code == HYDRA_OK) {
        findings_add(&examination->findings, "sandbox", VERDICT_OK, "",
                     "this account can make a sandbox here");
        return;
    }
    findings_add(&examination->findings, "sandbox", VERDICT_WARNING,
                 strstr(result.message, "not installed")
                     ? "install it, as with \"sudo apt install bubblewrap\", and restart the node"
                     : "allow user namespaces, by sysctl or AppArmor, or run the node as root",
                 "a node here would take only administrators' tasks: %s", result.message);
}

/* ---- OpenCL ---- */

static hydra_code list_devices(const void *context, int output) {
    (void)context;
    size_t count = 0;
    hydra_status status;
    opencl_device *devices = hy_opencl_list(&count, &status);
    if (!devices) {
        dprintf(output, "%s", status.message);
        return status.code;
    }
    for (size_t i = 0; i < count; i++) {
        dprintf(output, "%s%s", i > 0 ? ", " : "", devices[i].name);
    }
    if (count == 0) {
        dprintf(output, "no driver offers a device");
    }
    free(devices);
    return count > 0 ? HYDRA_OK : HYDRA_NOT_FOUND;
}

static void check_opencl(examination *examination) {
    findings *findings = &examination->findings;
    hydra_status result = trial_run(list_devices, NULL, examination->timeout_ms);
    if (result.code == HYDRA_OK) {
        findings_add(findings, "opencl", VERDICT_OK, "", "%s", result.message);
    } else if (result.code == HYDRA_NOT_FOUND) {
        findings_add(findings, "opencl", VERDICT_SKIPPED,
                     "for tasks that use OpenCL, install ocl-icd-libopencl1 and your GPU's "
                     "driver, or pocl-opencl-icd",
                     "%s", result.message);
    } else {
        findings_add(findings, "opencl", VERDICT_FAULT,
                     "mend the driver, or remove its file from /etc/OpenCL/vendors",
                     "listing the devices failed: %s", result.message);
    }
}

/* ---- The disk ---- */

verdict judge_space(int64_t available_bytes) {
    if (available_bytes < FULL_BELOW_BYTES) {
        return VERDICT_FAULT;
    }
    return available_bytes < LOW_BELOW_BYTES ? VERDICT_WARNING : VERDICT_OK;
}

static void check_directory(findings *findings, const char *directory) {
    struct statvfs disk;
    char *inside = format_text("%s/.", directory);
    if (access(inside, W_OK) != 0 || statvfs(inside, &disk) != 0) {
        findings_add(findings, "disk", VERDICT_FAULT,
                     "give this account the directory, or set HYDRA_HOME to another",
                     "cannot write in %s: %s", directory, strerror(errno));
    } else if (disk.f_files > 0 && disk.f_favail == 0) {
        findings_add(findings, "disk", VERDICT_FAULT, "remove some files from that disk",
                     "%s has room for no more files", directory);
    } else {
        int64_t available_bytes = (int64_t)(disk.f_bavail * disk.f_frsize);
        verdict verdict = judge_space(available_bytes);
        findings_add(findings, "disk", verdict,
                     verdict == VERDICT_OK
                         ? ""
                         : "free some space, as with \"hydractl job forget\" on a manager, or "
                           "move HYDRA_HOME to a larger disk",
                     "%s has %s free", directory, size_roughly(available_bytes).text);
    }
    free(inside);
}

/* A home that is yet to be made is judged by the directory in which it would be. */
static void check_disks(findings *findings) {
    path home;
    hydra_status status;
    if (!hy_home_path(&home, NULL, &status)) {
        findings_add(findings, "disk", VERDICT_FAULT, "set HYDRA_HOME", "%s", status.message);
        return;
    }
    struct stat facts = {0};
    while (home.text[0] && stat(home.text, &facts) != 0) {
        *strrchr(home.text, '/') = '\0';
    }
    check_directory(findings, home.text[0] ? home.text : "/");

    static const char *const parts[] = {MANAGER_DIRECTORY, NODES_DIRECTORY};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        path part;
        struct stat own;
        if (hy_home_path(&part, parts[i], NULL) && stat(part.text, &own) == 0 &&
            (own.st_dev != facts.st_dev || own.st_uid != facts.st_uid)) {
            check_directory(findings, part.text);
        }
    }
}

void check_machine(examination *examination) {
    path program = hy_program_path("hydra-node");
    if (check_node_program(examination, program.text)) {
        path settings;
        if (hy_home_path(&settings, "node.ini", NULL)) {
            check_settings(examination, program.text, settings.text);
        }
        check_settings(examination, program.text, SYSTEM_CONFIGURATION "/node.ini");
        check_sandbox(examination, program.text);
    } else {
        findings_add(&examination->findings, "sandbox", VERDICT_SKIPPED, "",
                     "there is no hydra-node here to try it with");
    }
    check_opencl(examination);
    check_disks(&examination->findings);
}

/* ---- Avahi ---- */

static void on_instances(const hydra_instance *const *instances, size_t count,
                         const hydra_status *status, void *context) {
    (void)instances, (void)count;
    atomic_store((atomic_int *)context, (int)status->code);
}

static hydra_code ask_avahi(int64_t timeout_ms) {
    atomic_int answer = HYDRA_DEADLINE_EXCEEDED;
    hydra_browser *browser = hydra_browser_create(NULL, on_instances, &answer, NULL);
    if (!browser) {
        return HYDRA_UNAVAILABLE;
    }
    int64_t deadline_ms = monotonic_ms() + timeout_ms;
    while (answer == HYDRA_DEADLINE_EXCEEDED && monotonic_ms() < deadline_ms) {
        sleep_ms(LOOK_INTERVAL_MS);
    }
    hydra_browser_destroy(browser);
    return (hydra_code)answer;
}

void check_avahi(examination *examination) {
    hydra_code code = ask_avahi(examination->timeout_ms);
    if (code == HYDRA_OK) {
        findings_add(&examination->findings, "avahi", VERDICT_OK, "", "avahi-daemon answers");
        return;
    }
    if (examination->spares_avahi) {
        findings_add(&examination->findings, "avahi", VERDICT_SKIPPED, "",
                     "this cluster is reached by its address, and does not need it");
        return;
    }
    findings_add(&examination->findings, "avahi",
                 examination->needs_avahi ? VERDICT_FAULT : VERDICT_WARNING,
                 "run \"sudo apt install avahi-daemon\" and \"sudo systemctl restart "
                 "avahi-daemon\", or give addresses as HOST:PORT",
                 "avahi-daemon %s, so nothing is found or announced by name",
                 code == HYDRA_DEADLINE_EXCEEDED ? "does not answer" : "is not running");
}
