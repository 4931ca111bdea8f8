// Loads the PTX of gemm_sm80.cute, runs it on a GPU or else on the simulator, and checks the
// result.
//     cutec gemm_sm80.cute && gemm_host gemm_sm80.ptx
#include <cutert.h>

#include <stdio.h>
#include <stdlib.h>

enum { M = 200, N = 136, K = 152 }; // no multiple of a tile

static uint16_t a[M][K], b[N][K], c[M][N]; // the bits of f16 values

static void check(CuteStatus status) {
    if (status != CUTE_OK) {
        fprintf(stderr, "gemm_host: error: %s\n", cute_last_error());
        exit(1);
    }
}

// The inputs are integers so small that every sum is exact in f16.
static int input(int row, int k, int salt) {
    return (int)((unsigned)(row * K + k + salt) * 2654435761U >> 16) % 7 - 3;
}

static uint16_t to_f16(int value) {
    int exponent = 0;
    while (abs(value) >> (exponent + 1))
        exponent++;
    return value
               ? (value < 0) << 15 | (exponent + 15) << 10 | (abs(value) << (10 - exponent) & 0x3ff)
               : 0;
}

static int count_wrong(void) {
    int wrong = 0;
    for (int m = 0; m < M; m++)
        for (int n = 0; n < N; n++) {
            int sum = 0;
            for (int k = 0; k < K; k++)
                sum += input(m, k, 0) * input(n, k, M * K);
            wrong += c[m][n] != to_f16(sum);
        }
    return wrong;
}

static void *to_device(const CuteDevice *device, const void *data, size_t bytes) {
    void *memory = NULL;
    check(cute_allocate(device, &memory, bytes));
    check(cute_upload(device, memory, data, bytes));
    return memory;
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fputs("usage: gemm_host gemm_sm80.ptx\n", stderr);
        return 2;
    }
    for (int k = 0; k < K; k++) {
        for (int m = 0; m < M; m++)
            a[m][k] = to_f16(input(m, k, 0));
        for (int n = 0; n < N; n++)
            b[n][k] = to_f16(input(n, k, M * K));
    }

    CuteDevice *device = NULL;
    CuteModule *module = NULL;
    const CuteKernel *gemm = NULL;
    check(cute_device_open(&device, getenv("CUTE_DEVICE") ? CUTE_DEVICE_DEFAULT : CUTE_DEVICE_AUTO,
                           0));
    check(cute_module_load_file(&module, device, argv[1]));
    check(cute_module_kernel(&gemm, module, "gemm"));

    void *device_a = to_device(device, a, sizeof a);
    void *device_b = to_device(device, b, sizeof b);
    void *device_c = to_device(device, c, sizeof c);
    CuteArgument arguments[] = {
        cute_const_tensor(CUTE_F16, device_a, 2, (int64_t[]){M, K}, NULL),
        cute_const_tensor(CUTE_F16, device_b, 2, (int64_t[]){N, K}, NULL),
        cute_tensor(CUTE_F16, device_c, 2, (int64_t[]){M, N}, NULL),
    };
    check(cute_launch(gemm, NULL, arguments, 3));
    check(cute_download(device, c, device_c, sizeof c));

    int wrong = count_wrong();
    printf("gemm %dx%dx%d on %s: %d of %d elements are right\n", M, N, K,
           cute_device_is_simulator(device) ? "the simulator, not a GPU" : cute_device_name(device),
           M * N - wrong, M * N);

    cute_free(device, device_a);
    cute_free(device, device_b);
    cute_free(device, device_c);
    cute_module_unload(module);
    cute_device_close(device);
    return wrong != 0;
}
