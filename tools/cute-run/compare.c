// Checks a tensor against the array of --expect.
#include "tools/cute-run/run.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

enum { SAMPLE_SIZE = 4096 };

// Integers must be exact.
static const double default_rtol[ELEMENT_COUNT] = {
    [CUTE_F64] = 1e-12,   [CUTE_F32] = 1e-5,   [CUTE_TF32] = 2e-3, [CUTE_F16] = 2e-3,
    [CUTE_BF16] = 1.6e-2, [CUTE_E4M3] = 0.125, [CUTE_E5M2] = 0.25,
};

// The median magnitude of the finite elements that are not zero, from a sample of them. A sum that
// happens to cancel keeps the error of a typical sum, so this sets the absolute tolerance.
static double typical_magnitude(const Array *array) {
    double sample[SAMPLE_SIZE];
    size_t count = 0;
    int64_t interval = (array_count(array) / SAMPLE_SIZE + 1) | 1; // odd, so as to cross columns
    int64_t seen = 0;
    FOR_EACH_INDEX (index, array) {
        double magnitude = (double)fabsl(array_value(array, &index));
        if (magnitude != 0 && isfinite(magnitude) && seen++ % interval == 0)
            sample[count++] = magnitude;
    }
    return count ? median(sample, count) : 0;
}

// A reference beyond the type's range matches what a conversion would make of it.
static Number distance(CuteType type, Number actual, Number wanted) {
    uint64_t bits = 0;
    if (elements[type].kind == ELEMENT_FLOAT && !number_encode(type, wanted, &bits))
        wanted = number_decode(type, bits);
    if (actual == wanted || (isnan(actual) && isnan(wanted)))
        return 0;
    return isfinite(actual) && isfinite(wanted) ? fabsl(actual - wanted) : INFINITY;
}

static void compare_tensor(Run *run, const Operand *operand) {
    Context *ctx = run->ctx;
    const Array *image = &operand->image;
    const Array *expected = &operand->expected.array;
    const char *name = operand->parameter->name;
    double rtol = run->options.rtol >= 0 ? run->options.rtol : default_rtol[image->type];
    double atol = run->options.atol >= 0 ? run->options.atol : rtol * typical_magnitude(expected);
    int64_t wrong = 0;
    Index first = {{0}};
    Number largest = 0;
    FOR_EACH_INDEX (index, image) {
        Number wanted = array_value(expected, &index);
        Number error = distance(image->type, array_value(image, &index), wanted);
        largest = error > largest ? error : largest;
        if ((isinf(error) || error > atol + rtol * fabsl(wanted)) && wrong++ == 0)
            first = index;
    }
    if (wrong)
        fail(ctx,
             "%s differs from '%s' in %" PRId64 " of %" PRId64 " elements\n"
             "the first is %s%s = %s, which should be %s\n"
             "the largest error is %.3Lg; the tolerance is %.3g + %.3g * |expected|",
             name, operand->expected.path, wrong, array_count(image), name,
             tuple_text(ctx, first.at, image->rank),
             number_text(ctx, image->type, array_value(image, &first)),
             number_text(ctx, expected->type, array_value(expected, &first)), largest, atol, rtol);
    (void)fprintf(stderr, "cute-run: %s matches '%s'; the largest error is %.3Lg\n", name,
                  operand->expected.path, largest);
}

void compare_with_expected(Run *run) {
    for (int i = 0; i < run->count; i++)
        if (run->operands[i].expected.path)
            compare_tensor(run, &run->operands[i]);
}
