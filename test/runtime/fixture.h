// What the runtime's unit tests share: a device on the mock driver, and a module from a few words.
#ifndef CUTE_TEST_RUNTIME_FIXTURE_H
#define CUTE_TEST_RUNTIME_FIXTURE_H

#include "runtime/cutert.h"
#include "test/runtime/mock_driver.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

static CuteDevice *device;
static CuteModule *module;
static const CuteKernel *kernel;

static inline int set_up(void **state) {
    (void)state;
    mock_reset();
    return cute_device_open(&device, CUTE_DEVICE_GPU, 0);
}

// Fails if the test left anything of the driver's behind.
static inline int tear_down(void **state) {
    (void)state;
    cute_module_unload(module);
    module = NULL;
    cute_device_close(device);
    CUcontext current = NULL;
    cuCtxGetCurrent(&current);
    return mock_state()->retains || mock_state()->modules || mock_state()->allocations || current;
}

#define TEST(name)                   \
    static void name##_body(void);   \
    static void name(void **state) { \
        (void)state;                 \
        name##_body();               \
    }                                \
    static void name##_body(void)
#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

static inline CuteStatus load_text(const char *ptx) {
    cute_module_unload(module);
    return cute_module_load(&module, device, ptx, strlen(ptx));
}

// Loads a module whose record, from its third line on, is `lines`.
static inline CuteStatus load_record(const char *target, const char *lines) {
    char ptx[8192];
    (void)snprintf(ptx, sizeof ptx,
                   "//! (cute-record 1)\n//! (target %s)\n//! %s\n.version 8.6\n//! (end)\n",
                   target, lines);
    return load_text(ptx);
}

// Loads one kernel, k, with these entries.
static inline CuteStatus load(const char *entries) {
    char lines[4096];
    (void)snprintf(lines, sizeof lines, "(kernel k %s)", entries);
    CuteStatus status = load_record("sm_80", lines);
    return status == CUTE_OK ? cute_module_kernel(&kernel, module, NULL) : status;
}

#define INTS(...) ((const int64_t[]){__VA_ARGS__})
#define MATRIX(type, address, rows, columns, ...) \
    cute_tensor(type, (void *)(address), 2, INTS(rows, columns), INTS(__VA_ARGS__))
#define LAUNCH(...)                                          \
    cute_launch(kernel, NULL, (CuteArgument[]){__VA_ARGS__}, \
                (int)(sizeof((CuteArgument[]){__VA_ARGS__}) / sizeof(CuteArgument)))
// Has the mock keep the launch's parameters, which have these sizes.
#define CAPTURE(...) \
    memcpy(mock_state()->parameter_sizes, (int[]){__VA_ARGS__, 0}, sizeof((int[]){__VA_ARGS__, 0}))

#define assert_ok(call) assert_string_equal((call) == CUTE_OK ? "" : cute_last_error(), "")
#define assert_fails(call, status, message)              \
    do {                                                 \
        assert_int_equal(call, status);                  \
        assert_string_equal(cute_last_error(), message); \
    } while (0)
#define assert_refused(call, message) assert_fails(call, CUTE_ERROR_ARGUMENT, message)

#endif
