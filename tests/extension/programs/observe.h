// What the programs here share. Each prints what it observes, so that a test can hold its output
// against that of an ordinary build, and exits with 1 if a result is wrong in itself.
#ifndef OBSERVE_H
#define OBSERVE_H

#include <cstdio>
#include <cstdlib>
#include <cuda_runtime.h>

#define EXPECT(condition)                                                                          \
    ((condition) ? (void)0                                                                         \
                 : (printf("%s:%d: not so: %s (%s)\n", __FILE__, __LINE__, #condition,             \
                           cudaGetErrorName(cudaPeekAtLastError())),                               \
                    exit(1)))

#define OK(...) EXPECT((__VA_ARGS__) == cudaSuccess)

// Prints a call's result and the last error after it, which it clears.
#define SHOW(...) show(#__VA_ARGS__, (__VA_ARGS__))

inline void show(const char *call, cudaError_t result)
{
    cudaError_t last = cudaGetLastError();
    printf("%s -> %s, then %s\n", call, cudaGetErrorName(result), cudaGetErrorName(last));
}

template <class T> T *on_device(size_t count)
{
    T *memory = nullptr;
    OK(cudaMalloc(&memory, count * sizeof(T)));
    OK(cudaMemset(memory, 0, count * sizeof(T)));
    return memory;
}

template <class T> T read(const T *address)
{
    T value;
    OK(cudaMemcpy(&value, address, sizeof value, cudaMemcpyDeviceToHost));
    return value;
}

#endif
