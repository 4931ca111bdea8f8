// Copies the host's arrays to the device for one launch, and the `mut` ones back. The copies keep
// their strides, and arrays that overlap on the host overlap in the same way on the device.
#include "runtime/python/native/native.h"

#include "runtime/element.h"
#include "runtime/error.h"
#include "runtime/footprint.h"

#include <stdlib.h>
#include <string.h>

enum { DEVICE_ALIGNMENT = 256 };

// Bytes [begin, end) of the host's memory.
typedef struct {
    uintptr_t begin, end;
} Extent;

typedef struct {
    Extent extent;
    uint64_t members; // bit i stands for argument i
    void *allocation;
    char *copy; // of the first byte
} Group;

typedef struct {
    const CuteDevice *device;
    CuteArgument originals[MAX_PARAMETERS];
    Group groups[MAX_PARAMETERS];
    int group_count;
} Stage;

static int64_t byte_of(CuteType type, int64_t offset) {
    return elements[type].bits == 4 ? offset >> 1 : offset * element_bytes(type);
}

// False if there is nothing to copy, or if the launch will refuse the array.
static bool find_extent(const CuteArgument *array, const Parameter *parameter, Extent *extent) {
    int64_t least = 0;
    int64_t greatest = 0;
    if (array->rank != parameter->rank || !array->data || tensor_is_empty(array) ||
        !tensor_reach(array, &least, &greatest))
        return false;
    uintptr_t first = (uintptr_t)array->data;
    *extent =
        (Extent){first + (uintptr_t)byte_of(array->type, least),
                 first + (uintptr_t)(byte_of(array->type, greatest) + element_bytes(array->type))};
    return true;
}

static void add_group(Stage *stage, Group group) {
    for (int i = 0; i < stage->group_count; i++) {
        Group other = stage->groups[i];
        if (other.extent.begin >= group.extent.end || group.extent.begin >= other.extent.end)
            continue;
        group.extent.begin = Py_MIN(group.extent.begin, other.extent.begin);
        group.extent.end = Py_MAX(group.extent.end, other.extent.end);
        group.members |= other.members;
        stage->groups[i--] = stage->groups[--stage->group_count];
    }
    stage->groups[stage->group_count++] = group;
}

// An array that is alone gets the device's full alignment. Several keep the one that they have.
static CuteStatus upload(const Stage *stage, Group *group, Call *call) {
    uintptr_t begin = group->extent.begin;
    size_t bytes = group->extent.end - begin;
    size_t skip = group->members & (group->members - 1) ? begin % DEVICE_ALIGNMENT : 0;
    TRY(cute_allocate(stage->device, &group->allocation, skip + bytes));
    group->copy = (char *)group->allocation + skip;
    for (int i = 0; i < call->count; i++)
        if (group->members >> i & 1)
            call->arguments[i].data = group->copy + ((uintptr_t)stage->originals[i].data - begin);
    return cute_upload(stage->device, group->copy, (void *)begin, bytes);
}

static void copy_elements(const CuteArgument *array, const char *from, int dimension,
                          int64_t offset) {
    if (dimension == array->rank) {
        int64_t byte = byte_of(array->type, offset);
        memcpy((char *)array->data + byte, from + byte, (size_t)element_bytes(array->type));
        return;
    }
    int64_t stride = tensor_stride(array, dimension);
    for (int64_t i = 0; i < (stride ? array->shape[dimension] : 1); i++)
        copy_elements(array, from, dimension + 1, offset + i * stride);
}

// What lies between a view's elements is not the kernel's, and another thread may be writing it.
static CuteStatus download(const Stage *stage, const CuteArgument *array, const char *copy,
                           Extent extent) {
    size_t bytes = extent.end - extent.begin;
    size_t before = (uintptr_t)array->data - extent.begin;
    int64_t count = 1;
    for (int i = 0; i < array->rank; i++)
        count *= tensor_stride(array, i) ? array->shape[i] : 1;
    if ((size_t)byte_of(array->type, count) == bytes)
        return cute_download(stage->device, (void *)extent.begin, copy - before, bytes);
    char *whole = malloc(bytes);
    if (!whole)
        return FAILURE(CUTE_ERROR_MEMORY, "out of memory");
    CuteStatus status = cute_download(stage->device, whole, copy - before, bytes);
    if (status == CUTE_OK)
        copy_elements(array, whole + before, 0, 0);
    free(whole);
    return status;
}

static CuteStatus run(Stage *stage, Call *call, const CuteKernel *kernel) {
    const Parameter *parameters = kernel->signature->parameters;
    Extent extents[MAX_PARAMETERS] = {0};
    for (int i = 0; i < call->count; i++) {
        stage->originals[i] = call->arguments[i];
        if (call->host_arrays >> i & 1 &&
            find_extent(&call->arguments[i], &parameters[i], &extents[i]))
            add_group(stage, (Group){.extent = extents[i], .members = UINT64_C(1) << i});
    }
    for (int i = 0; i < stage->group_count; i++)
        TRY(upload(stage, &stage->groups[i], call));
    TRY(cute_launch(kernel, call->stream, call->arguments, call->count));
    TRY(cute_synchronize(stage->device, call->stream));
    for (int i = 0; i < call->count; i++)
        if (parameters[i].is_written && extents[i].end > extents[i].begin)
            TRY(download(stage, &stage->originals[i], call->arguments[i].data, extents[i]));
    return CUTE_OK;
}

CuteStatus launch_staged(Call *call, const CuteKernel *kernel) {
    Stage stage = {.device = kernel->module->device};
    CuteStatus status = run(&stage, call, kernel);
    for (int i = 0; i < stage.group_count; i++)
        cute_free(stage.device, stage.groups[i].allocation);
    return status;
}
