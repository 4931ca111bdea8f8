// Evaluates any bytes as lines typed at cute-layout's prompt, and prints each value.
#include "frontend/frontend.h"
#include "support/source.h"
#include "test/fuzz/fuzzer.h"
#include "test/fuzz/refusal.h"

typedef struct {
    Context *ctx;
    Evaluator *ev;
    bool is_lex;
    const char *line;
    size_t length;
} Session;

static void run_line(void *argument) {
    Session *session = argument;
    Context *ctx = session->ctx;
    if (!session->ev)
        session->ev =
            evaluator_new(algebra_new(ctx), (EvaluatorOptions){.is_lex = session->is_lex});
    const Source *line = source_from_text(ctx, "/nowhere/line", session->line, session->length);
    value_string(session->ev, evaluate_line(session->ev, line));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Context ctx = {0};
    Session session = {&ctx, .is_lex = size % 2};
    for (size_t begin = 0; begin < size; begin += session.length + 1) {
        const uint8_t *end = memchr(data + begin, '\n', size - begin);
        session.line = (const char *)data + begin;
        session.length = end ? (size_t)(end - data) - begin : size - begin;
        if (!attempt(&ctx, run_line, &session))
            check_refusal(&ctx);
    }
    context_free(&ctx);
    return 0;
}
