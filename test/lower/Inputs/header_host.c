// Launches through the header of awkward.cute, and prints what happens. It is C and C++.
#include <errno.h>
#include <stdio.h>

#include HEADER

static void report(CuteStatus status) {
    puts(status == CUTE_OK ? "ok" : cute_last_error());
}

int main(void) {
    CuteDevice *device = NULL;
    CuteModule *module = NULL;
    int16_t x[2][6] = {{0}, {7, 42}};
    double y[3][3] = {{0}};
    uint16_t half = 0x3800; // 0.5
    void *from = NULL;
    void *to = NULL;
    if (cute_device_open(&device, CUTE_DEVICE_SIM, 0) || awkward_load(&module, device) ||
        cute_allocate(device, &from, sizeof x) || cute_upload(device, from, x, sizeof x) ||
        cute_allocate(device, &to, sizeof y) || cute_upload(device, to, y, sizeof y))
        return puts(cute_last_error());

#define LAUNCH(scalar, rows, ld, height)                                                           \
    report(awkward_launch_new(module, NULL, 0.25F, scalar, true, rows, 200, 1000, (int16_t *)from, \
                              (double *)to, height, ld))
    LAUNCH(&half, 2, 3, 3);
    report(cute_download(device, y, to, sizeof y));
    printf("%g %g\n", y[0][0], y[2][1]);
    LAUNCH(&half, 2, 1, 3);
    LAUNCH(&half, 2, 3, -1);
    LAUNCH(&half, 2, INT64_MAX, 3);
    LAUNCH(NULL, 2, 3, 3);
    report(awkward_launch_load(module, NULL));

    const CuteKernel *kernel = NULL;
    int64_t size = 1;
    report(cute_module_kernel(&kernel, module, "load"));
    report(cute_launch_sized(kernel, NULL, NULL, 0, &size, 1));

    cute_free(device, from);
    cute_free(device, to);
    cute_module_unload(module);
    cute_device_close(device);
    return 0;
}
