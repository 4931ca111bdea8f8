// Lays a tensor out in memory as its signature asks. Every byte that is no element is poison: a
// stray read brings NaN into the result, and a stray write shows when the image comes back.
#include "runtime/footprint.h"
#include "tools/cute-run/run.h"

#include <inttypes.h>
#include <string.h>

// On a GPU, poison also lies before and after. The simulator catches more without it, because it
// checks each access against the allocation. This keeps the allocation's alignment.
enum { GUARD_BYTES = 1024 };

static int64_t origin_byte(const Array *image) {
    return image->origin * elements[image->type].bits / 8;
}

static void size_image(Run *run, Operand *operand) {
    Array *image = &operand->image;
    const CuteArgument *tensor = &run->arguments[operand - run->operands];
    if (tensor_is_empty(tensor))
        return;
    int64_t least = 0;
    int64_t greatest = 0;
    int bits = elements[image->type].bits;
    if (!tensor_reach(tensor, &least, &greatest) ||
        ((Number)operand->offset + (Number)greatest - (Number)least) * bits > 0x1p56L ||
        array_count(image) >> 48)
        fail(run->ctx, "%s is too large, with shape %s and strides %s", operand->parameter->name,
             tuple_text(run->ctx, image->shape, image->rank),
             tuple_text(run->ctx, image->strides, image->rank));
    int64_t guard = GUARD_BYTES * 8 / bits;
    int64_t before = (-least + guard - 1) / guard * guard; // for negative strides
    guard = cute_device_is_simulator(run->device) ? 0 : guard;
    image->origin = guard + before + operand->offset;
    operand->image_size = (size_t)((image->origin + greatest + 1 + guard) * bits + 7) / 8;
}

// Each tensor's poison differs, so that copying one's padding into another's is seen too.
static void poison(const Operand *operand, int index) {
    size_t size = (size_t)element_bytes(operand->image.type);
    for (size_t i = 0; i < operand->image_size; i++)
        operand->image.bytes[i] = (unsigned char)(i % size ? 0xff : 0xff - index);
}

// SplitMix64.
static uint64_t next_random(uint64_t *state) {
    uint64_t bits = *state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

static Number random_value(CuteType type, uint64_t *state) {
    uint64_t bits = next_random(state);
    if (elements[type].kind == ELEMENT_FLOAT)
        return (double)(bits >> 11) * 0x1p-52 - 1;
    int width = type == CUTE_BOOL ? 1 : elements[type].bits == 4 ? 4 : 8;
    return (int)(bits >> (64 - width)) -
           (elements[type].kind == ELEMENT_SIGNED ? 1 << (width - 1) : 0);
}

// The values depend on the seed, the tensor's name and its shape, and not on its layout.
static void fill_random(const Operand *operand, uint64_t seed) {
    const Array *image = &operand->image;
    for (const char *letter = operand->parameter->name; *letter; letter++)
        seed = next_random(&seed) ^ (unsigned char)*letter;
    FOR_EACH_INDEX (index, image) {
        uint64_t bits = 0;
        number_encode(image->type, random_value(image->type, &seed), &bits);
        array_set_bits(image, &index, bits);
    }
}

static uint64_t converted(Context *ctx, const Operand *operand, const Index *index) {
    const Array *given = &operand->given.array;
    CuteType type = operand->image.type;
    uint64_t bits = array_bits(given, index);
    if (given->type != type && !number_encode(type, number_decode(given->type, bits), &bits))
        fail(ctx, "%s is %s, which cannot hold %s, element %s of '%s'", operand->parameter->name,
             elements[type].name, number_text(ctx, given->type, array_value(given, index)),
             tuple_text(ctx, index->at, given->rank), operand->given.path);
    return bits;
}

static void fill_given(Context *ctx, const Operand *operand) {
    const Array *image = &operand->image;
    FOR_EACH_INDEX (index, image)
        array_set_bits(image, &index, converted(ctx, operand, &index));
    FOR_EACH_INDEX (index, image)
        if (array_bits(image, &index) != converted(ctx, operand, &index))
            fail(ctx,
                 "with strides %s, element %s of %s shares its memory with another, and '%s' gives "
                 "them different values",
                 tuple_text(ctx, image->strides, image->rank),
                 tuple_text(ctx, index.at, image->rank), operand->parameter->name,
                 operand->given.path);
}

void fill_image(Run *run, Operand *operand) {
    size_image(run, operand);
    operand->image.bytes = run_allocate(run, operand->image_size);
    poison(operand, (int)(operand - run->operands));
    if (operand->given.path)
        fill_given(run->ctx, operand);
    else if (!operand->parameter->is_written)
        fill_random(operand, run->options.seed);
    else
        FOR_EACH_INDEX (index, &operand->image)
            array_set_bits(&operand->image, &index, 0);
}

void upload_images(Run *run, CuteArgument *arguments) {
    for (int i = 0; i < run->count; i++) {
        const Operand *operand = &run->operands[i];
        if (!operand->image_size)
            continue;
        PUSH(run->ctx, run->device_memory, NULL);
        void **memory = &run->device_memory.items[run->device_memory.count - 1];
        run_check(run, cute_allocate(run->device, memory, operand->image_size));
        run_check(run,
                  cute_upload(run->device, *memory, operand->image.bytes, operand->image_size));
        arguments[i].data = (char *)*memory + origin_byte(&operand->image);
    }
}

void download_image(Run *run, int index) {
    const Operand *operand = &run->operands[index];
    const Array *image = &operand->image;
    if (!operand->image_size)
        return;
    Array after = *image;
    after.bytes = run_allocate(run, operand->image_size);
    const char *memory = (const char *)run->arguments[index].data - origin_byte(image);
    run_check(run, cute_download(run->device, after.bytes, memory, operand->image_size));
    if (operand->parameter->is_written)
        FOR_EACH_INDEX (at, image)
            array_set_bits(image, &at, array_bits(&after, &at));
    if (memcmp(image->bytes, after.bytes, operand->image_size) == 0)
        return;
    int64_t stray = 0;
    while (element_read(image->type, image->bytes, stray) ==
           element_read(image->type, after.bytes, stray))
        stray++;
    fail(run->ctx, "%s wrote %s %s, at offset %" PRId64 "\n%s has shape %s and strides %s",
         run->kernel->signature->name,
         operand->parameter->is_written ? "outside the elements of" : "to the read-only tensor",
         operand->parameter->name, stray - image->origin, operand->parameter->name,
         tuple_text(run->ctx, image->shape, image->rank),
         tuple_text(run->ctx, image->strides, image->rank));
}
