// Runs ptxas between two files that have no name, so that nothing is left if it is interrupted.
#include "tools/cutec/cubin.h"

#include <errno.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

extern char **environ;

// Starts the ptxas on PATH, or else the toolkit's. Returns 0 or an errno value.
static int start(Context *ctx, const char **words, FILE *ptx, FILE *cubin, pid_t *process) {
    posix_spawn_file_actions_t actions;
    const char *home = getenv("CUDA_HOME");
    const char *toolkits = format(ctx, "%s/bin/ptxas", home && *home ? home : "/usr/local/cuda");
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, fileno(ptx), STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, fileno(cubin), STDOUT_FILENO);
    int error = posix_spawnp(process, words[0], &actions, NULL, (char **)words, environ);
    if (error == ENOENT)
        error = posix_spawn(process, toolkits, &actions, NULL, (char **)words, environ);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

static FILE *temporary_file(Context *ctx, const char *contents) {
    FILE *file = tmpfile();
    if (!file || fputs(contents, file) == EOF || fseek(file, 0, SEEK_SET) != 0)
        fail(ctx, "cannot write a temporary file for ptxas: %s", strerror(errno));
    return file;
}

Text assemble_cubin(Context *ctx, const char *ptx, const char *architecture, bool has_line_info) {
    FILE *input = temporary_file(ctx, ptx);
    FILE *output = temporary_file(ctx, "");
    const char *words[] = {"ptxas",
                           "-arch",
                           architecture,
                           "/dev/stdin",
                           "-o",
                           "/dev/stdout",
                           has_line_info ? "-lineinfo" : NULL,
                           NULL};
    pid_t process = 0;
    int error = start(ctx, words, input, output, &process);
    int status = 0;
    while (!error && waitpid(process, &status, 0) < 0)
        error = errno == EINTR ? 0 : errno;

    Text cubin = {.ctx = ctx};
    char block[BUFSIZ];
    if (!error && fseek(output, 0, SEEK_SET) != 0)
        error = errno;
    while (!feof(output) && !ferror(output))
        text_append_bytes(&cubin, block, fread(block, 1, sizeof block, output));
    bool is_whole = status == 0 && cubin.length && !ferror(output);
    (void)fclose(input);
    (void)fclose(output);
    if (error == ENOENT)
        fail(ctx, "a cubin needs NVIDIA's ptxas, which is not on PATH or in the CUDA toolkit\n"
                  "set CUDA_HOME, or use the PTX, which the driver compiles when it is loaded");
    if (error)
        fail(ctx, "cannot run ptxas: %s", strerror(error));
    if (!is_whole)
        fail(ctx, "ptxas could not assemble the PTX for %s", architecture);
    return cubin;
}
