// Types any bytes into cute-layout, line by line, with each of its options.
#include "test/fuzz/fuzzer.h"
#include "test/fuzz/refusal.h"
#include "tools/cute-layout/session.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const PictureFormat formats[] = {FORMAT_TEXT, FORMAT_SVG, FORMAT_LATEX};
    EvaluatorOptions options = {.is_lex = size % 2, .picture_format = formats[size % 3]};
    Session session = {.settings = {options, .is_batch = size % 11 == 0, .explains = size % 5 == 0,
                                    .draws = size % 7 == 0}};
    for (size_t begin = 0, length = 0; begin < size; begin += length + 1) {
        const uint8_t *end = memchr(data + begin, '\n', size - begin);
        length = end ? (size_t)(end - data) - begin : size - begin;
        if (!session_run(&session, (const char *)data + begin, length) && session.ctx.error.message)
            check_refusal(&session.ctx);
    }
    session_free(&session);
    return 0;
}
