// Prototypes for programs that link libcutesim directly.
#ifndef CUTESIM_TEST_API_H
#define CUTESIM_TEST_API_H

#include "runtime/sim/cutesim.h"

#define DRIVER_PROTOTYPE(symbol, parameters) CUresult symbol parameters;
#define SIMULATOR_PROTOTYPE(Result, symbol, parameters) Result symbol parameters;
CUDA_DRIVER_FUNCTIONS(DRIVER_PROTOTYPE)
CUTESIM_FUNCTIONS(SIMULATOR_PROTOTYPE)

#endif
