// Finds a swizzle that clears the bank conflicts of every request to an allocation.
#include "lower/trace/access.h"

#include "algebra/integer.h"

enum { MOST_REQUESTS = 2048 };

void bank_use_add(Context *ctx, BankUse *use, const Request *request) {
    if (request->has_unknowns || use->requests.count == MOST_REQUESTS)
        return;
    uint64_t hash = request->lanes;
    FOR_EACH_LANE (lane, request->lanes)
        hash =
            unknown_from(hash + (uint64_t)request->sizes[lane], (uint64_t)request->addresses[lane]);
    for (int i = 0; i < use->hashes.count; i++)
        if (use->hashes.items[i] == hash)
            return;
    PUSH(ctx, use->hashes, hash);
    PUSH(ctx, use->requests, *request);
}

// In bits of a byte's offset.
static bool clears(const BankUse *use, int bits, int base, int shift) {
    uint64_t mask = swizzle_mask(bits, base, shift);
    for (int i = 0; i < use->requests.count; i++) {
        Request request = use->requests.items[i];
        FOR_EACH_LANE (lane, request.lanes) {
            int64_t offset = request.addresses[lane] - use->memory->address.constant;
            request.addresses[lane] = offset ^ (int64_t)(((uint64_t)offset & mask) >> shift);
        }
        if (request_cost(&request, request.lanes, SPACE_SHARED).conflicts.high)
            return false;
    }
    return true;
}

const char *clearing_swizzle(Context *ctx, const BankUse *use) {
    if (use->memory->is_async) // TMA and wgmma know only the hardware's swizzles
        return NULL;
    int bank_top = trailing_zeros((uint64_t)BANKS * BANK_BYTES);
    int element_bits = use->memory->type->bits;
    int top = bit_length((uint64_t)(use->memory->count * element_bits / 8));
    int lowest = trailing_zeros((uint64_t)max64(element_bits / 8, BANK_BYTES));
    for (int i = 0; i < use->requests.count; i++) {
        const Request *request = &use->requests.items[i];
        lowest = (int)max64(
            lowest, trailing_zeros((uint64_t)request->sizes[__builtin_ctz(request->lanes)]));
    }
    for (int bits = 1; lowest + bits <= bank_top; bits++)
        for (int base = bank_top - bits; base >= lowest; base--)
            for (int shift = bits; base + shift < top; shift++)
                if (clears(use, bits, base, shift))
                    return format(ctx, "Sw<%d,%d,%d>", bits,
                                  base + 3 - trailing_zeros((uint64_t)element_bits), shift);
    return NULL;
}

const char *swizzle_advice(Context *ctx, const Memory *memory, const char *swizzle) {
    if (swizzle)
        return format(ctx, "'%s o' before the layout of '%s' clears every conflict in it", swizzle,
                      memory->name);
    return format(ctx, "no swizzle suits every access to '%s'; pad it, or change who moves what",
                  memory->name);
}
