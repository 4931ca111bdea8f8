# A project of its own, which uses an installed cutec:
#     cmake -S . -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build && build/gemm
cmake_minimum_required(VERSION 3.20)
project(gemm C)

find_package(cutec 0.1 REQUIRED)
add_executable(gemm main.c)
cute_add_kernels(gemm ../gemm_sm80.cute NAME kernels ARCH sm_80 DEFINES BM=64)
