// Compiles any bytes as a .cute file, as far as LLVM IR. They may be refused, but not by a check
// of the compiler's own consistency.
#include "frontend/frontend.h"
#include "lower/lower.h"
#include "lower/report/report.h"
#include "support/source.h"
#include "test/fuzz/fuzzer.h"
#include "test/fuzz/refusal.h"

typedef struct {
    Context ctx;
    const uint8_t *data;
    size_t size;
} Input;

static void compile(void *argument) {
    Input *input = argument;
    Context *ctx = &input->ctx;
    Algebra *alg = algebra_new(ctx);
    Text dump = {.ctx = ctx};
    Evaluator *ev = evaluator_new(alg, (EvaluatorOptions){.bindings = &dump});
    const Program *program = evaluate_file(
        ev, source_from_text(ctx, "/nowhere/input.cute", (const char *)input->data, input->size));
    program_print(&dump, alg, program);
    if (!program->kernels.count)
        return;
    Target target = target_for(ctx, program, NULL);
    program_expand(alg, program, &target);
    Warnings warnings = {.ctx = ctx};
    warn_of_unused_bindings(ev, &warnings);
    warn_of_indices(ev, &warnings);
    program_check(alg, program, &warnings);
    warnings_finish(&warnings);
    if (input->size % 16 <= REPORT_HTML && input->size % 16 != REPORT_NONE) // a report is slow
        program_report(alg, program, &target, &(ReportOptions){.format = input->size % 16});
    CodeOptions options = {.has_line_info = input->size % 2, .stops_at_llvm = true};
    with_launch_record(alg, program, &target, program_compile(alg, program, &target, options));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Input input = {.data = data, .size = size};
    if (!attempt(&input.ctx, compile, &input))
        check_refusal(&input.ctx);
    context_free(&input.ctx);
    return 0;
}
