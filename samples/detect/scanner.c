/* The host's side of hog.cl. After a call to OpenCL has failed, the later ones do nothing. */
#include "samples/detect/scanner.h"

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <hydra/device.h>
#include <stdio.h>
#include <stdlib.h>

#define GROUP_SIZE 16
#define NAME_SIZE 256
#define LOG_SIZE (64 * 1024)

#define TEXT_OF(value) #value
#define PASS(name) " -D" #name "=" TEXT_OF(name)

static const char SOURCE[] = {
#include "samples/detect/hog_cl.inc"
    0};

/* Each kernel reads the buffer of its own number, and writes the next. */
enum {
    SHRINK,
    COUNT_VOTES,
    NORMALISE,
    SCORE,
    KERNEL_COUNT
};
enum {
    PIXELS,
    IMAGE,
    CELLS,
    BLOCKS,
    SCORES,
    MODEL,
    BUFFER_COUNT
};

struct scanner {
    cl_int error;
    cl_device_id device;
    char name[NAME_SIZE];
    cl_context context;
    cl_command_queue queue;
    cl_program program;
    cl_kernel kernels[KERNEL_COUNT];
    cl_mem buffers[BUFFER_COUNT];
};

static bool check(const scanner *scanner, const char *action, hydra_status *status) {
    return !scanner->error ||
           hydra_status_set(status, HYDRA_INTERNAL, "cannot %s on %s: OpenCL's error %d", action,
                            scanner->name, scanner->error);
}

static void set_argument(scanner *scanner, int kernel, cl_uint index, const void *value,
                         size_t size) {
    if (!scanner->error) {
        scanner->error = clSetKernelArg(scanner->kernels[kernel], index, size, value);
    }
}

/* ---- Setting up ---- */

static void compile(scanner *scanner) {
    static const char options[] = "-cl-std=CL1.2" PASS(FRAME_WIDTH) PASS(FRAME_HEIGHT) PASS(CELL)
        PASS(BINS) PASS(WINDOW_COLUMNS) PASS(WINDOW_ROWS) PASS(CLIP) PASS(NOISE_FLOOR);
    const char *source = SOURCE;
    scanner->context = clCreateContext(NULL, 1, &scanner->device, NULL, NULL, &scanner->error);
    if (!scanner->error) {
        scanner->queue =
            clCreateCommandQueue(scanner->context, scanner->device, 0, &scanner->error);
    }
    if (!scanner->error) {
        scanner->program =
            clCreateProgramWithSource(scanner->context, 1, &source, NULL, &scanner->error);
    }
    if (!scanner->error) {
        scanner->error = clBuildProgram(scanner->program, 1, &scanner->device, options, NULL, NULL);
    }
    if (scanner->error == CL_BUILD_PROGRAM_FAILURE) {
        static char log[LOG_SIZE];
        clGetProgramBuildInfo(scanner->program, scanner->device, CL_PROGRAM_BUILD_LOG,
                              sizeof log - 1, log, NULL);
        fputs(log, stderr);
    }
}

static void connect_kernels(scanner *scanner) {
    static const char *const names[] = {"shrink", "count_votes", "normalise", "score"};
    static const size_t sizes[] = {
        [PIXELS] = FRAME_PIXELS,
        [IMAGE] = FRAME_PIXELS * sizeof(float),
        [CELLS] = MOST_CELLS * sizeof(float[BINS]),
        [BLOCKS] = sizeof(blocks),
        [SCORES] = MOST_CELLS * sizeof(float),
        [MODEL] = MODEL_SIZE * sizeof(float),
    };
    for (int i = 0; i < BUFFER_COUNT && !scanner->error; i++) {
        scanner->buffers[i] =
            clCreateBuffer(scanner->context, CL_MEM_READ_WRITE, sizes[i], NULL, &scanner->error);
    }
    for (int i = 0; i < KERNEL_COUNT && !scanner->error; i++) {
        scanner->kernels[i] = clCreateKernel(scanner->program, names[i], &scanner->error);
        set_argument(scanner, i, 0, &scanner->buffers[i], sizeof(cl_mem));
        set_argument(scanner, i, 1, &scanner->buffers[i + 1], sizeof(cl_mem));
    }
    set_argument(scanner, SCORE, 3, &scanner->buffers[MODEL], sizeof(cl_mem));
}

scanner *scanner_create(hydra_status *status) {
    cl_device_id device = hydra_opencl_device(0, status);
    if (!device) {
        return NULL;
    }
    scanner *scanner = calloc(1, sizeof *scanner);
    if (!scanner) {
        hydra_status_set(status, HYDRA_RESOURCE_EXHAUSTED, "out of memory");
        return NULL;
    }
    scanner->device = device;
    clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof scanner->name - 1, scanner->name, NULL);
    compile(scanner);
    connect_kernels(scanner);
    if (!check(scanner, "build hog.cl", status)) {
        scanner_destroy(scanner);
        return NULL;
    }
    return scanner;
}

void scanner_destroy(scanner *scanner) {
    if (!scanner) {
        return;
    }
    for (int i = 0; i < KERNEL_COUNT && scanner->kernels[i]; i++) {
        clReleaseKernel(scanner->kernels[i]);
    }
    for (int i = 0; i < BUFFER_COUNT && scanner->buffers[i]; i++) {
        clReleaseMemObject(scanner->buffers[i]);
    }
    if (scanner->program) {
        clReleaseProgram(scanner->program);
    }
    if (scanner->queue) {
        clReleaseCommandQueue(scanner->queue);
    }
    if (scanner->context) {
        clReleaseContext(scanner->context);
    }
    free(scanner);
}

const char *scanner_device_name(const scanner *scanner) {
    return scanner->name;
}

/* ---- Scanning ---- */

static void send_buffer(scanner *scanner, int buffer, const void *data, size_t size) {
    if (!scanner->error) {
        scanner->error = clEnqueueWriteBuffer(scanner->queue, scanner->buffers[buffer], CL_TRUE, 0,
                                              size, data, 0, NULL, NULL);
    }
}

/* In whole groups of one size, since some drivers compile a kernel again for each size. */
static void run_kernel(scanner *scanner, int kernel, int columns, int rows) {
    const size_t group[] = {GROUP_SIZE, 1};
    const size_t work_items[] = {(columns + GROUP_SIZE - 1) / GROUP_SIZE * GROUP_SIZE, rows};
    set_argument(scanner, kernel, 2, &columns, sizeof columns);
    if (!scanner->error) {
        scanner->error = clEnqueueNDRangeKernel(scanner->queue, scanner->kernels[kernel], 2, NULL,
                                                work_items, group, 0, NULL, NULL);
    }
}

static void scan_level(scanner *scanner, level level, float *scores) {
    set_argument(scanner, SHRINK, 3, &level.scale, sizeof level.scale);
    run_kernel(scanner, SHRINK, level.columns * CELL, level.rows * CELL);
    run_kernel(scanner, COUNT_VOTES, level.columns, level.rows);
    run_kernel(scanner, NORMALISE, level.columns - 1, level.rows - 1);
    run_kernel(scanner, SCORE, level.window_columns, level.window_rows);
    if (!scanner->error) {
        size_t size = sizeof *scores * level.window_columns * level.window_rows;
        scanner->error = clEnqueueReadBuffer(scanner->queue, scanner->buffers[SCORES], CL_TRUE, 0,
                                             size, scores, 0, NULL, NULL);
    }
}

bool scanner_scan(scanner *scanner, const uint8_t *pixels, const float model[MODEL_SIZE],
                  scores *scores, hydra_status *status) {
    send_buffer(scanner, PIXELS, pixels, FRAME_PIXELS);
    send_buffer(scanner, MODEL, model, MODEL_SIZE * sizeof *model);
    for (int i = 0; i < LEVELS; i++) {
        scan_level(scanner, level_at(i), scores->of[i]);
    }
    return check(scanner, "run hog.cl", status);
}
