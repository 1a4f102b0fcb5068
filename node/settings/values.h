/* The kinds of value that the node's settings have, by the type of the member that each sets. */
#ifndef HYDRA_NODE_SETTINGS_VALUES_H
#define HYDRA_NODE_SETTINGS_VALUES_H

#include "node/settings/settings.h"

/* A string, for free(). In the file, a relative path starts from the file's directory. */
value_parser parse_name, parse_path, parse_address, parse_text, parse_devices;
bool parser_keeps_string(value_parser *parse);

value_parser parse_refusal, parse_memory_limits;                         /* bool */
value_parser parse_cpus;                                                 /* int */
value_parser parse_size, parse_threshold_interval, parse_device_timeout; /* int64_t */
value_parser parse_flops, parse_horsepower, parse_threshold;             /* double */
value_parser parse_gpu_share;                                            /* gpu_share */

/* A label_list. Unlike the others, it adds to what was given before. */
value_parser parse_labels;

#endif
