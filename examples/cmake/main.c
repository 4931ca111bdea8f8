// Launches the GEMM through its generated header, on a GPU or else on the simulator, and checks it.
#include "kernels.h"

#include <stdio.h>
#include <stdlib.h>

#define CHECK(call) ((call) == CUTE_OK ? (void)0 : (puts(cute_last_error()), exit(1)))

enum { M = 100, N = 72, K = 88 };

static _Float16 a[M][K], b[N][K], c[M][N];

int main(void) {
    for (int i = 0; i < M * K; i++)
        a[i / K][i % K] = i % 7 - 3; // so small that every sum is exact
    for (int i = 0; i < N * K; i++)
        b[i / K][i % K] = i % 5 - 1;

    CuteDevice *device;
    CuteModule *module;
    void *A, *B, *C;
    CHECK(cute_device_open(&device, CUTE_DEVICE_AUTO, 0));
    CHECK(kernels_load(&module, device));
    CHECK(cute_allocate(device, &A, sizeof a));
    CHECK(cute_allocate(device, &B, sizeof b));
    CHECK(cute_allocate(device, &C, sizeof c));
    CHECK(cute_upload(device, A, a, sizeof a));
    CHECK(cute_upload(device, B, b, sizeof b));
    CHECK(kernels_launch_gemm(module, NULL, A, B, C, M, K, /*lda*/ K, N, /*ldb*/ K, /*ldc*/ N));
    CHECK(cute_download(device, c, C, sizeof c));

    int right = 0;
    for (int i = 0; i < M * N; i++) {
        float sum = 0;
        for (int k = 0; k < K; k++)
            sum += (float)a[i / N][k] * (float)b[i % N][k];
        right += c[i / N][i % N] == sum;
    }
    printf("%d of %d elements are right on %s\n", right, M * N, cute_device_name(device));
    return right != M * N;
}
