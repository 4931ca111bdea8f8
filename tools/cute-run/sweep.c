// Tries every combination of the values of --sweep, and prints a table of how each fared. Each runs
// in a process of its own, because a fault spoils a CUDA context and only an exit ends a hung
// kernel.
#include "support/text.h"
#include "tools/cute-run/npy.h"
#include "tools/cute-run/run.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { DEFAULT_CONFIGURATION = -1 };

// In the order of the table. A sweep fails if it meets any from VERDICT_WRONG on.
typedef enum {
    VERDICT_RIGHT,
    VERDICT_REFUSED,
    VERDICT_NOT_COMPILED,
    VERDICT_WRONG,
    VERDICT_FAILED,
    VERDICT_HUNG,
} Verdict;

static const char *const verdict_names[] = {"right", "refused", "does not compile",
                                            "wrong", "failed",  "timed out"};

typedef struct {
    int number; // of the combination, with the last name's value changing fastest
    Verdict verdict;
    double microseconds;
} Trial;

typedef struct {
    Run *run;
    Trial trial; // the one under way
} Sweep;

static const char *value_in(const Options *options, int number, int axis) {
    for (int i = options->sweep.count - 1; i > axis; i--)
        number /= options->sweep.items[i].values.count;
    const SweepAxis *swept = &options->sweep.items[axis];
    return swept->values.items[number % swept->values.count];
}

// In a child process

// A swept value replaces a -D of the same name.
static void configure(Context *ctx, Options *options, int number) {
    Text title = {.ctx = ctx};
    for (int axis = 0; axis < options->sweep.count; axis++) {
        const char *prefix = format(ctx, "-D%s=", options->sweep.items[axis].name);
        const char *flag = format(ctx, "%s%s", prefix, value_in(options, number, axis));
        int kept = 0;
        for (int i = 0; i < options->compiler_flags.count; i++)
            if (strncmp(options->compiler_flags.items[i], prefix, strlen(prefix)) != 0)
                options->compiler_flags.items[kept++] = options->compiler_flags.items[i];
        options->compiler_flags.count = kept;
        PUSH(ctx, options->compiler_flags, flag);
        text_printf(&title, " %s", flag + strlen("-D"));
    }
    (void)fprintf(stderr, "cute-run: trying%s\n", text_string(&title));
}

// The scratch file holds each mut tensor as a size, then a .npy file of that size.
static void write_results(Run *run) {
    FILE *file = run->scratch;
    for (int i = 0; i < run->count; i++) {
        if (!run->operands[i].parameter->is_written)
            continue;
        size_t size = 0;
        const unsigned char *bytes = run_format_npy(run, &run->operands[i], &size);
        if (fwrite(&size, sizeof size, 1, file) != 1 || fwrite(bytes, size, 1, file) != 1 ||
            fflush(file) != 0)
            fail(run->ctx, "cannot write a temporary file: %s", strerror(errno));
    }
}

static void expect_results(Run *run) {
    FILE *file = run->scratch;
    static const char name[] = "the default configuration";
    for (int i = 0; i < run->count; i++) {
        Operand *operand = &run->operands[i];
        if (!operand->parameter->is_written)
            continue;
        size_t size = 0;
        bool has_size = fread(&size, sizeof size, 1, file) == 1;
        unsigned char *bytes = run_allocate(run, size);
        if (!has_size || fread(bytes, size, 1, file) != 1)
            fail(run->ctx, "cannot read the results of %s", name);
        operand->expected = (ArrayFile){name, npy_parse(run->ctx, name, bytes, size)};
        check_shape(run->ctx, operand, &operand->expected);
    }
}

// Before each step, the verdict is what a failure of that step would mean.
static void take_steps(void *argument) {
    Sweep *sweep = argument;
    Run *run = sweep->run;
    Trial *trial = &sweep->trial;
    if (trial->number != DEFAULT_CONFIGURATION)
        configure(run->ctx, &run->options, trial->number);
    trial->verdict = VERDICT_REFUSED;
    run_prepare(run);
    trial->verdict = VERDICT_FAILED;
    run_launch(run);
    if (trial->number == DEFAULT_CONFIGURATION) {
        write_results(run);
    } else {
        trial->verdict = VERDICT_WRONG;
        if (run->scratch)
            expect_results(run);
        compare_with_expected(run);
        trial->verdict = VERDICT_FAILED;
        if (run->options.wants_time)
            trial->microseconds = time_kernel(run).median;
    }
    trial->verdict = VERDICT_RIGHT;
}

static _Noreturn void report_trial(Sweep *sweep, int parent) {
    Run *run = sweep->run;
    dup2(STDERR_FILENO, STDOUT_FILENO); // standard output is for the table
    alarm(run->options.timeout);
    if (!attempt(run->ctx, take_steps, sweep))
        run_print_error(run);
    if (run->compiler_status)
        sweep->trial.verdict = VERDICT_NOT_COMPILED;
    if (run->status == CUTE_ERROR_ARGUMENT)
        sweep->trial.verdict = VERDICT_REFUSED;
    _exit(write(parent, &sweep->trial, sizeof sweep->trial) < 0);
}

// In the parent, which never opens the device

static Trial try_configuration(Sweep *sweep, int number) {
    Context *ctx = sweep->run->ctx;
    sweep->trial = (Trial){.number = number};
    int ends[2];
    FILE *scratch = sweep->run->scratch;
    if ((scratch && lseek(fileno(scratch), 0, SEEK_SET) != 0) || pipe(ends) != 0)
        fail(ctx, "cannot prepare a process: %s", strerror(errno));
    pid_t child = fork();
    if (child == 0)
        report_trial(sweep, ends[1]);
    close(ends[1]);
    int status = 0;
    bool has_run = child > 0 && waitpid(child, &status, 0) == child;
    Trial trial;
    if (status != 0 || read(ends[0], &trial, sizeof trial) != sizeof trial) {
        bool is_late = WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM;
        trial = (Trial){number, is_late ? VERDICT_HUNG : VERDICT_FAILED, 0};
        if (is_late)
            (void)fprintf(stderr, "cute-run: stopped after %u s; --timeout changes that\n",
                          sweep->run->options.timeout);
    }
    close(ends[0]);
    if (!has_run)
        fail(ctx, "cannot start a process: %s", strerror(errno));
    return trial;
}

static int compare_trials(const void *left, const void *right) {
    const Trial *a = left, *b = right;
    if (a->verdict != b->verdict)
        return (int)a->verdict - (int)b->verdict;
    if (a->microseconds != b->microseconds)
        return a->microseconds < b->microseconds ? -1 : 1;
    return a->number - b->number;
}

// With no trial, the heading.
static void print_row(const Options *options, const Trial *trial) {
    for (int axis = 0; axis < options->sweep.count; axis++) {
        const SweepAxis *swept = &options->sweep.items[axis];
        size_t width = strlen(swept->name);
        for (int i = 0; i < swept->values.count; i++)
            if (strlen(swept->values.items[i]) > width)
                width = strlen(swept->values.items[i]);
        (void)printf("%-*s  ", (int)width,
                     trial ? value_in(options, trial->number, axis) : swept->name);
    }
    if (options->wants_time && trial && trial->verdict == VERDICT_RIGHT)
        (void)printf("%10.3f  ", trial->microseconds);
    else if (options->wants_time)
        (void)printf("%10s  ", trial ? "-" : "time_us");
    (void)puts(trial ? verdict_names[trial->verdict] : "result");
}

void run_sweep(Run *run) {
    Context *ctx = run->ctx;
    const Options *options = &run->options;
    Sweep sweep = {.run = run};
    if (!options->expectations.count) {
        if (!(run->scratch = tmpfile()))
            fail(ctx, "cannot make a temporary file: %s", strerror(errno));
        if (try_configuration(&sweep, DEFAULT_CONFIGURATION).verdict != VERDICT_RIGHT)
            fail(ctx, "the default configuration did not run\n"
                      "without --expect, the others are compared with it");
    }
    int count = options->configuration_count;
    Trial *trials = NEW_ARRAY(ctx, Trial, count);
    int bad = 0;
    for (int i = 0; i < count; i++) {
        trials[i] = try_configuration(&sweep, i);
        bad += trials[i].verdict >= VERDICT_WRONG;
    }
    qsort(trials, (size_t)count, sizeof trials[0], compare_trials);
    print_row(options, NULL);
    for (int i = 0; i < count; i++)
        print_row(options, &trials[i]);
    (void)fflush(stdout);
    if (bad)
        fail(ctx, "%d of %d configurations went wrong", bad, count);
    if (trials[0].verdict != VERDICT_RIGHT)
        fail(ctx, "no configuration ran");
}
