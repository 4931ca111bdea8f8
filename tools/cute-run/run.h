// One run of one kernel, and its steps. Each step fails through the context.
#ifndef CUTE_RUN_RUN_H
#define CUTE_RUN_RUN_H

#include "runtime/file.h"
#include "runtime/module.h"
#include "tools/cute-run/array.h"
#include "tools/cute-run/options.h"

#include <stdio.h>

typedef struct {
    const char *path; // NULL if there is no such file
    Array array;
} ArrayFile;

// What one parameter is given, and where it goes.
typedef struct {
    const Parameter *parameter;
    uint64_t scalar; // its bits
    ArrayFile given, expected;
    const char *save_path;
    int64_t offset; // in elements, past an aligned address
    Array image;    // a tensor as it lies on the device, padding and all
    size_t image_size;
} Operand;

typedef struct {
    Context *ctx;
    Options options;
    CuteDevice *device;
    CuteModule *module;
    const CuteKernel *kernel;
    int compiler_status; // if it is not 0, cutec has already said why
    CuteStatus status;   // of the last call to the runtime
    int count;           // of parameters
    Operand operands[MAX_PARAMETERS];
    CuteArgument arguments[MAX_PARAMETERS];
    Bindings bindings;
    NameSet known; // the names that the user or an array has fixed
    LIST(void *) host_memory;
    LIST(void *) device_memory;
    FILE *scratch; // a temporary file, or NULL
} Run;

// run.c

// Every step, from opening the device to timing.
void run_kernel(Run *run);
// The steps up to the launch; and the launch, with reading back the tensors.
void run_prepare(Run *run);
void run_launch(Run *run);
void run_free(Run *run);
// Fails with the runtime's message unless `status` is CUTE_OK.
void run_check(Run *run, CuteStatus status);
// Prints why a step failed, unless the compiler has.
void run_print_error(const Run *run);
// Each lasts until run_free. Tensors may be far larger than the context's arena allows.
void *run_allocate(Run *run, size_t bytes);
FileContents run_read_file(Run *run, const char *path);
const unsigned char *run_format_npy(Run *run, const Operand *operand, size_t *size);

// compile.c: the PTX for the input file. The caller frees it.
FileContents compile_source(Run *run);

// operands.c

// Reads the scalars and arrays, and finds every tensor's shape.
void read_operands(Run *run);
// Fails if there is a `file`, and its shape is not the tensor's.
void check_shape(Context *ctx, const Operand *operand, const ArrayFile *file);

// strides.c: gives a value to each stride that the user left open.
void choose_strides(Run *run);

// image.c

void fill_image(Run *run, Operand *operand);
// Copies the images to new device memory, and points `arguments` at it.
void upload_images(Run *run, CuteArgument *arguments);
// Reads tensor `index` back into its image. Fails if the kernel wrote where it must not.
void download_image(Run *run, int index);

// compare.c: prints how well each tensor matches what is expected of it, or fails.
void compare_with_expected(Run *run);

// timing.c

typedef struct {
    double median, least, greatest; // in microseconds, for one launch
} Timing;

Timing time_kernel(Run *run);

// sweep.c
void run_sweep(Run *run);

#endif
