// Encodes the tensor maps that a kernel's TMA instructions read.
#ifndef CUTE_RUNTIME_TENSOR_MAP_H
#define CUTE_RUNTIME_TENSOR_MAP_H

#include "runtime/module.h"

// A module's stand-in memory is one row of zeros for loads, then one row for each map to store to.
enum { TMA_ALIGNMENT = 16, STAND_IN_BYTES = TMA_ALIGNMENT * (1 + MAX_MAPS) };

static inline unsigned swizzle_bytes(CUtensorMapSwizzle swizzle) {
    return swizzle == CU_TENSOR_MAP_SWIZZLE_NONE ? 0 : 16U << swizzle;
}

// Makes the signature's map number `index`. The module's context must be current.
CuteStatus tensor_map_encode(CUtensorMap *map, const CuteModule *module, const Bindings *bindings,
                             int index);

#endif
