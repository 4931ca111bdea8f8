// Runs a fuzz target once on each file, in a build without libFuzzer.
#include "test/fuzz/fuzzer.h"

#include <stdio.h>

int main(int count, char **paths) {
    static uint8_t data[1 << 20];
    for (int i = 1; i < count; i++) {
        FILE *file = fopen(paths[i], "rb");
        if (!file) {
            perror(paths[i]);
            return 1;
        }
        size_t size = fread(data, 1, sizeof data, file);
        (void)fclose(file);
        LLVMFuzzerTestOneInput(data, size);
    }
    printf("replayed %d\n", count - 1);
    return 0;
}
