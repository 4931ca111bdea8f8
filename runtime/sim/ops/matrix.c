// Matrix fragments and their product. Products of the narrow types are exact in a double and their
// sum nearly so; it is rounded once, when the accumulator is written.
#include "runtime/sim/ops/matrix.h"

enum { STRIP = 8 }; // every n is a multiple of it

static void accumulate_strip(const double *restrict a, const double *restrict b, double *restrict d,
                             size_t n, size_t k) {
    double sums[STRIP];
    memcpy(sums, d, sizeof sums);
    for (size_t i = 0; i < k; i++)
        for (size_t j = 0; j < STRIP; j++)
            sums[j] += a[i] * b[i * n + j];
    memcpy(d, sums, sizeof sums);
}

// f64 rounds at each step, and single bits may be compared instead of multiplied.
static void accumulate_element(const Product *product, const Instruction *in, const double *a,
                               const double *b, double *d) {
    for (size_t i = 0; i < product->k; i++)
        *d = has(in, MOD_XOR) ? *d + (a[i] != b[i * product->n])
                              : operate(FUSED, a[i], b[i * product->n], *d, F64, in->rounding);
}

void accumulate(Product *product, const Instruction *in, Type type) {
    size_t n = product->n, k = product->k;
    bool singly = type == F64 || has(in, MOD_XOR);
    for (size_t j = 0; j < n; j += singly ? 1 : STRIP) {
        for (size_t i = 0; i < product->m; i++) {
            if (singly)
                accumulate_element(product, in, &product->a[i * k], &product->b[j],
                                   &product->d[i * n + j]);
            else
                accumulate_strip(&product->a[i * k], &product->b[j], &product->d[i * n + j], n, k);
        }
    }
}

void read_fragment(const Warp *warp, unsigned operand, unsigned lane, Type type, double *values) {
    uint8_t bytes[MAX_FRAGMENT * sizeof(uint32_t) + sizeof(uint64_t)];
    unsigned count = warp->in->operands[operand].count, width = register_bits(type) / 8;
    for (unsigned i = 0; i < count; i++)
        memcpy(bytes + i * width, &element_row(warp, operand, i)[lane], sizeof(uint64_t));
    decode_numbers(bytes, type, count * per_register(type), values);
}

void write_fragment(Warp *warp, unsigned operand, unsigned lane, Type type, const double *values) {
    bool finite = has(warp->in, MOD_SATFINITE);
    for (size_t i = 0; i < warp->in->operands[operand].count; i++) {
        uint64_t *bits = &element_row(warp, operand, (unsigned)i)[lane];
        if (type == F16)
            *bits = encode_float(values[2 * i], F16, NEAREST_EVEN, finite) |
                    encode_float(values[2 * i + 1], F16, NEAREST_EVEN, finite) << 16;
        else if (type == S32)
            *bits = finite ? clamp_integer((int64_t)values[i], S32) : (uint64_t)(int64_t)values[i];
        else
            *bits = encode_float(values[i], type, NEAREST_EVEN, finite);
    }
}

// Four neighbouring threads hold a row, each a register's worth in turn. Successive registers
// go down by 8 rows, if there are 16, and then along.
void read_a(Product *product, const Warp *warp, unsigned operand, Type type) {
    unsigned run = per_register(type), tall = product->m == 16;
    for (unsigned lane = 0; lane < WARP_SIZE; lane++) {
        double values[MAX_FRAGMENT];
        read_fragment(warp, operand, lane, type, values);
        for (unsigned r = 0; r < warp->in->operands[operand].count; r++) {
            double *to = &product->a[(lane / 4 + (r & tall) * 8) * product->k +
                                     ((r >> tall) * 4 + lane % 4) * run];
            for (unsigned i = 0; i < run; i++)
                to[i] = values[r * run + i];
        }
    }
}

// Likewise, four neighbouring threads hold a column.
void read_b(Product *product, const Warp *warp, unsigned operand, Type type) {
    unsigned run = per_register(type);
    for (unsigned lane = 0; lane < WARP_SIZE; lane++) {
        double values[MAX_FRAGMENT];
        read_fragment(warp, operand, lane, type, values);
        for (unsigned r = 0; r < warp->in->operands[operand].count; r++)
            for (unsigned i = 0; i < run; i++)
                product->b[((r * 4 + lane % 4) * run + i) * product->n + lane / 4] =
                    values[r * run + i];
    }
}

static unsigned accumulator_index(const Product *product, unsigned lane, unsigned element) {
    return accumulator_row(product, lane, element) * product->n +
           accumulator_column(product, lane, element);
}

void read_accumulator(Product *product, const Warp *warp, unsigned operand, Type type) {
    for (unsigned lane = 0; lane < WARP_SIZE; lane++) {
        double values[MAX_FRAGMENT];
        read_fragment(warp, operand, lane, type, values);
        for (unsigned i = 0; i < product->m * product->n / WARP_SIZE; i++)
            product->d[accumulator_index(product, lane, i)] = values[i];
    }
}

void write_accumulator(const Product *product, Warp *warp, unsigned operand, Type type) {
    double values[MAX_FRAGMENT] = {0};
    for (unsigned lane = 0; lane < WARP_SIZE; lane++) {
        for (unsigned i = 0; i < product->m * product->n / WARP_SIZE; i++)
            values[i] = product->d[accumulator_index(product, lane, i)];
        write_fragment(warp, operand, lane, type, values);
    }
}

bool holds_fragment(const Kernel *kernel, const Operand *operand, Type type, unsigned elements) {
    for (uint32_t i = 0; i < operand->count; i++) {
        Type declared = kernel->slots.items[operand->slots[i]];
        if (declared != NO_TYPE && bits_of(declared) != register_bits(type))
            return false;
    }
    return operand->count * per_register(type) == elements;
}
