// Compares one of the library's math functions, compiled for the host, with libm's in double
// precision, over all of f32. math_accuracy.py builds it, with -DEXACT=the name in libm.
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef EXACT
#define EXACT exp
#endif

void tested(float x, float *result);
float approximate_ex2(float x);
float approximate_rcp(float x);

static int direction; // in which ex2 errs; rcp errs the other way, so that their errors add up
static bool is_approximate;

static double ulp(double value) {
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    bits &= UINT64_C(0x7ff) << 52;
    memcpy(&value, &bits, sizeof bits);
    return (value > 0x1p-126 ? value : 0x1p-126) * 0x1p-23;
}

// The f32 that is furthest from `exact` within so many ulp.
static float erring(float x, double exact, int ulps) {
    is_approximate = true;
    if (x == 0 || isinf((float)exact) || exact < 0x1p-126)
        return exact < 0x1p-126 ? 0 : (float)exact;
    float result = (float)(exact + ulps * ulp(exact));
    if (fabs(result - exact) > abs(ulps) * ulp(exact))
        result = nextafterf(result, (float)exact);
    return result;
}

float approximate_ex2(float x) {
    return erring(x, exp2((double)x), 2 * direction);
}

float approximate_rcp(float x) {
    return erring(x, 1 / (double)x, -direction);
}

static double error_at(float x, double exact) {
    float result = 0;
    tested(x, &result);
    if (isnan(exact) || isnan(result))
        return isnan(exact) && isnan(result) ? 0 : INFINITY;
    if (exact == 0 || isinf((float)exact))
        return result == (float)exact && !signbit(result) == !signbit(exact) ? 0 : INFINITY;
    return fabs(result - exact) / ulp(exact);
}

int main(int count, char **arguments) {
    uint64_t stride = count > 1 ? strtoull(arguments[1], NULL, 10) : 1;
    double worst = 0;
    float where = 0;
    for (uint64_t bits = 0; bits <= UINT32_MAX && stride; bits += stride) {
        float x = 0;
        memcpy(&x, &(uint32_t){(uint32_t)bits}, sizeof x);
        double exact = EXACT((double)x);
        for (direction = 1; direction >= (is_approximate ? -1 : 1); direction -= 2) {
            double error = error_at(x, exact);
            if (error > worst) {
                worst = error;
                where = x;
            }
        }
    }
    printf("%.2f ulp, at %.9g\n", worst, where);
    return 0;
}
