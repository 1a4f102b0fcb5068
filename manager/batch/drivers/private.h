/* What each batch system's file provides, and the helpers that they share. */
#ifndef HYDRA_BATCH_PRIVATE_H
#define HYDRA_BATCH_PRIVATE_H

#include "cluster/program/memory.h"
#include "manager/batch/drivers/driver.h"

#define DIGITS "0123456789"

/* Printed after a list that may be empty, so that silence is never taken for one. */
#define END_OF_LIST "end of list"

/* A reader may overwrite `output`, and returns false if it does not understand it. */
struct batch_driver {
    const char *name;
    /* Shell commands that correct the $granted_ variables, which start as the request's amounts. */
    const char *find_grant;
    void (*submit)(const batch_request *request, batch_command *command);
    void (*try_submit)(const batch_request *request, batch_command *command); /* may be NULL */
    void (*list)(const batch_request *request, batch_command *command);
    void (*cancel)(const batch_request *request, const char *id, batch_command *command);
    void (*idle)(const batch_request *request, batch_command *command);
    /* The length of the id at the start of a line of output, or 0 if the line is something else. */
    size_t (*measure_id)(const char *line);
    bool (*read_jobs)(char *output, batch_jobs *jobs);
    bool (*read_idle)(const batch_request *request, char *output, uint64_t *idle_cpus);
};

extern const batch_driver condor_driver;
extern const batch_driver pbs_driver;
extern const batch_driver sge_driver;
extern const batch_driver slurm_driver;

/* Making commands. */

#define ADD_WORDS(command, ...) command_add_words(command, (const char *[]){__VA_ARGS__, NULL})

void command_add_words(batch_command *command, const char *const *words);
void command_add_format(batch_command *command, const char *format, ...) HYDRA_PRINTF(2, 3);
void command_add_extra_arguments(batch_command *command, const batch_request *request);

/* Starts a command that runs a shell script. The words that follow are its "$@". */
void command_add_script(batch_command *command, const char *script);

/* The word after the last `flag` among the extra arguments, or NULL. */
const char *request_option(const batch_request *request, const char *flag);

/* Rounded up. */
uint64_t request_memory_mib(const batch_request *request);

/* Reading output. */

/* Cuts off and returns the next line, without its ending. Returns NULL after the last. */
char *take_line(char **text);

/* Cuts `line` into exactly `count` fields, of which the last is all the rest. */
bool split_fields(char *line, char separator, char **fields, size_t count);

/* What follows `prefix`, or NULL if `text` does not start with it. */
char *after_prefix(char *text, const char *prefix);

bool is_one_of(const char *word, const char *const *words, size_t count);

/* The number that `text` starts with, or 0. It stops at a billion, so that sums cannot overflow. */
uint64_t leading_number(const char *text);

/* Leaves out a job whose id is none that batch_read_id() could give. */
void jobs_add(batch_jobs *jobs, const char *id, const char *name, batch_state state,
              const char *reason);

/* A machine's free CPUs, if the request's would fit in them, and otherwise 0. */
uint64_t usable_cpus(const batch_request *request, uint64_t total, uint64_t used);

bool is_job_id(const char *text, size_t length);

#endif
