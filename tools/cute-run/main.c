// cute-run: runs one kernel on arrays from files, on a GPU or on the simulator.
#include "tools/cute-run/run.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

enum { EXIT_FAILED = 1, EXIT_USAGE = 2 };

typedef struct {
    int count;
    char **arguments;
    Run run;
    int status; // to exit with, if the step under way fails
} Program;

static void run_program(void *argument) {
    Program *program = argument;
    Run *run = &program->run;
    program->status = EXIT_USAGE;
    run->options = options_parse(run->ctx, program->count, program->arguments);
    program->status = EXIT_FAILED;
    if (run->options.wants_help)
        (void)fputs(usage, stdout);
    else if (run->options.wants_version)
        (void)puts("cute-run " CUTE_VERSION);
    else if (run->options.sweep.count)
        run_sweep(run);
    else
        run_kernel(run);
    if (fflush(stdout) != 0 || ferror(stdout))
        fail(run->ctx, "cannot write to standard output: %s", strerror(errno));
    program->status = 0;
}

int main(int count, char **arguments) {
    Context ctx = {0};
    Program program = {count, arguments, {.ctx = &ctx}, 0};
    if (!attempt(&ctx, run_program, &program))
        run_print_error(&program.run);
    if (program.status == EXIT_USAGE)
        (void)fputs("cute-run --help lists the options\n", stderr);
    run_free(&program.run);
    context_free(&ctx);
    return program.run.compiler_status == EXIT_USAGE ? EXIT_USAGE : program.status;
}
