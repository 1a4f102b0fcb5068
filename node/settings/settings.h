/* The node's settings, from its flags, its INI file and the machine, in that order of rank. */
#ifndef HYDRA_NODE_SETTINGS_SETTINGS_H
#define HYDRA_NODE_SETTINGS_SETTINGS_H

#include <hydra/status.h>
#include <stdio.h>

#include "cluster/program/report.h"

#define SETTINGS_FILE "node.ini"
#define MAX_SETTINGS 64

typedef struct label_list {
    char **words;
    size_t count;
} label_list;

/* Of every `count` GPUs, the `number`th, from 1. All of them if `count` is 0. */
typedef struct gpu_share {
    int number;
    int count;
} gpu_share;

/* What a borrowed node has besides its CPUs and memory. Zeroed, the node is not one. */
typedef struct grant {
    int gpus;
    int64_t ends_ms;     /* by the monotonic clock */
    int64_t patience_ms; /* for a manager that cannot be reached */
} grant;

/* To add a setting, add a member here and a row to the table in settings.c. */
typedef struct node_options {
    char *name;
    int cpus;
    char *token_file; /* may be NULL */
    char *manager;    /* may be NULL */
    char *listen;     /* may be NULL; never set together with `manager` */
    int64_t cache_bytes;
    int64_t output_quota_bytes; /* of what tasks print while the manager is away */
    bool refuses_multicast;
    bool refuses_kvm;

    char *devices; /* NULL for all */
    gpu_share gpu_share;
    int64_t device_timeout_ms;
    bool polls_memory;
    bool is_temporary;
    grant grant;
    const char *start_log; /* to remove once it is attached; may be NULL or empty */

    /* What reports say instead of what is detected, unless they are 0 or NULL. */
    int64_t memory_bytes;
    char *cpu_model;
    char *os;
    char *architecture;
    double flops;
    double horsepower;
    label_list labels;
    char *sensor_root;

    /* For the owner's load, in CPUs. With no upper one, no CPU is ever withdrawn. */
    double upper_threshold;
    double lower_threshold;
    int64_t threshold_interval_ms;

    char *token; /* used if there is no file; may be NULL. It is wiped once read */
} node_options;

/* Sets a member from its text. A failure says what the setting needs, and does not name it. */
typedef bool value_parser(const char *value, void *member, hydra_status *status);

/* Each is both a flag and a key of the file. */
typedef struct setting {
    const char *name;
    const char *value_name;
    value_parser *parse;
    size_t offset;
    const char *help;
} setting;

/* NULL past the last. */
const setting *setting_at(size_t index);
bool setting_apply(const setting *setting, node_options *options, const char *value,
                   hydra_status *status);

node_options settings_defaults(void);

/* A missing file is HYDRA_NOT_FOUND. */
bool settings_read_file(node_options *options, const char *name, hydra_status *status);

void settings_print_help(FILE *stream);
void settings_free(node_options *options);

/* Fills in the settings whose defaults depend on others, and checks those that must agree. */
bool settings_complete(node_options *options, hydra_status *status);

/* What goes before /sys, /proc and /dev. */
const char *settings_sensor_root(const node_options *options);

#endif
