// Compiles a .cute file by running the cutec beside this program, so that LLVM is linked only once.
#include "support/text.h"
#include "tools/cute-run/run.h"

#include <errno.h>
#include <limits.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

extern char **environ;

static const char *find_compiler(Context *ctx) {
    char self[PATH_MAX];
    if (!realpath("/proc/self/exe", self))
        fail(ctx, "cannot find the folder of this program: %s", strerror(errno));
    return format(ctx, "%.*s/cutec", (int)(strrchr(self, '/') - self), self);
}

static char **command_line(Run *run) {
    Context *ctx = run->ctx;
    const char *input = run->options.input;
    const char *fixed[] = {find_compiler(ctx), *input == '-' ? format(ctx, "./%s", input) : input,
                           "-o", "-", "-g"};
    LIST(const char *) words = {0};
    for (int i = 0; i < COUNT_OF(fixed); i++)
        PUSH(ctx, words, fixed[i]);
    for (int i = 0; i < run->options.compiler_flags.count; i++)
        PUSH(ctx, words, run->options.compiler_flags.items[i]);
    PUSH(ctx, words, NULL);
    return (char **)words.items;
}

// Starts `words`, and returns the reading end of its standard output.
static int start(Context *ctx, char **words, pid_t *process) {
    int ends[2];
    if (pipe(ends) != 0)
        fail(ctx, "cannot make a pipe: %s", strerror(errno));
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addclose(&actions, ends[0]);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    int error = posix_spawn(process, words[0], &actions, NULL, words, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (error) {
        close(ends[0]);
        fail(ctx, "cannot run the compiler, '%s': %s", words[0], strerror(error));
    }
    return ends[0];
}

FileContents compile_source(Run *run) {
    pid_t process = 0;
    int output = start(run->ctx, command_line(run), &process);
    FileContents ptx;
    CuteStatus reading = file_read_descriptor(&ptx, output, "the compiler's output");
    close(output);
    int status = 0;
    while (waitpid(process, &status, 0) < 0 && errno == EINTR)
        continue;
    run_check(run, reading);
    if (status == 0)
        return ptx;
    free(ptx.bytes);
    if (WIFSIGNALED(status))
        fail(run->ctx, "the compiler was stopped by signal %d", WTERMSIG(status));
    run->compiler_status = WEXITSTATUS(status);
    fail(run->ctx, "the compiler failed");
}
