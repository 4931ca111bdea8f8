// cutec: compiles .cute files. `compile` is the whole pipeline.
#include "frontend/frontend.h"
#include "lower/lower.h"
#include "support/diagnostic.h"
#include "support/source.h"
#include "tools/cutec/options.h"
#include "tools/output_file.h"

#include <string.h>
#include <sys/stat.h>

enum { EXIT_FAILED = 1, EXIT_USAGE = 2 };

typedef struct {
    Context *ctx;
    int count;
    char **arguments;
    int status; // to exit with, if the step under way fails
} Invocation;

static const char *compile(Context *ctx, const Options *options) {
    Algebra *alg = algebra_new(ctx);
    Text dump = {.ctx = ctx};
    bool needs_stdout =
        same_text(options->output, "-") && options->emit != EMIT_LAYOUTS && !options->only_checks;
    Evaluator *ev = evaluator_new(
        alg,
        (EvaluatorOptions){options->defines.count, options->includes.count, options->defines.items,
                           options->includes.items, .prints = needs_stdout ? stderr : stdout,
                           .bindings = options->emit == EMIT_LAYOUTS ? &dump : NULL});
    const Program *program = evaluate_file(ev, source_read(ctx, options->input));
    if (options->emit == EMIT_TILE)
        program_print(&dump, alg, program);
    if (options->emit == EMIT_TILE || options->emit == EMIT_LAYOUTS)
        return text_string(&dump);
    if (!program->kernels.count && !options->only_checks)
        fail(ctx, "'%s' has no kernel", program->source->name);

    Target target = target_for(ctx, program, options->arch);
    program_expand(alg, program, &target);
    if (options->only_checks)
        return NULL;
    CodeOptions code = {options->has_line_info, options->emit == EMIT_LLVM};
    const char *text = program_compile(alg, program, &target, code);
    return code.stops_at_llvm ? text : with_launch_record(alg, program, &target, text);
}

static void check_output_is_not_input(Context *ctx, const Options *options) {
    struct stat input;
    struct stat output;
    if (stat(options->input, &input) == 0 && stat(options->output, &output) == 0 &&
        S_ISREG(input.st_mode) && input.st_dev == output.st_dev && input.st_ino == output.st_ino)
        fail(ctx, "the output, '%s', would replace the source", options->output);
}

static void run(void *argument) {
    Invocation *invocation = argument;
    Context *ctx = invocation->ctx;
    invocation->status = EXIT_USAGE;
    Options options = options_parse(ctx, invocation->count, invocation->arguments);
    invocation->status = EXIT_FAILED;
    if (options.wants_help || options.wants_version) {
        const char *text = options.wants_help
                               ? usage
                               : format(ctx, "cutec " CUTE_VERSION " (%s)\n", backend_version(ctx));
        write_output_file(ctx, "-", text, strlen(text));
    } else {
        check_output_is_not_input(ctx, &options);
        const char *text = compile(ctx, &options);
        if (!options.only_checks)
            write_output_file(ctx, options.output, text, strlen(text));
    }
    invocation->status = 0;
}

int main(int count, char **arguments) {
    Context ctx = {0};
    Invocation invocation = {&ctx, count, arguments, 0};
    if (!attempt(&ctx, run, &invocation)) {
        (void)fflush(stdout);
        diagnostic_print(stderr, "cutec", &ctx.error);
    }
    if (invocation.status == EXIT_USAGE)
        (void)fputs("cutec --help lists the options\n", stderr);
    context_free(&ctx);
    return invocation.status;
}
