/* The last error, and the names of errors. */
#include "cudart.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

/* If NVIDIA's runtime serves some of the calls, it keeps their errors itself. */
static cudaError_t ask_nvidia_runtime(void *_Atomic *known, const char *name)
{
    void *library = NULL;

    if (ck_nvidia_runtime[0] && !*known &&
        (library = dlopen(ck_nvidia_runtime, RTLD_LAZY | RTLD_NOLOAD)))
        *known = dlsym(library, name);
    return *known ? ((cudaError_t(*)(void)) * known)() : cudaSuccess;
}

cudaError_t cudaGetLastError(void)
{
    static void *_Atomic known;
    cudaError_t ours = ck_last_error, theirs = ask_nvidia_runtime(&known, "cudaGetLastError");

    ck_last_error = cudaSuccess;
    return ours ? ours : theirs;
}

cudaError_t cudaPeekAtLastError(void)
{
    static void *_Atomic known;

    return ck_last_error ? ck_last_error : ask_nvidia_runtime(&known, "cudaPeekAtLastError");
}

cudaError_t ck_complain(atomic_bool *has_complained, cudaError_t error, const char *message)
{
    const char *level = getenv("CUKILN_LOG");

    if (!atomic_exchange(has_complained, true) && !(level && !strcasecmp(level, "off")))
        (void)fprintf(stderr, "cukiln: %s\n", message);
    return ck_result(error);
}

static const ck_error_text *find_text(cudaError_t error)
{
    const ck_error_text *text = ck_error_texts;

    while (text->error != -1 && text->error != (int)error)
        text++;
    return text;
}

const char *cudaGetErrorName(cudaError_t error)
{
    return find_text(error)->name;
}

const char *cudaGetErrorString(cudaError_t error)
{
    return find_text(error)->description;
}

/*
 * Before C10_CUDA_CHECK throws, PyTorch clears the last error of its own runtime, which is not
 * ours. The next good launch would then report the old error. So an extension's calls of that
 * function bind to these hidden ones, which clear our error and go on to PyTorch's.
 */
static void check_in_torch(void *_Atomic *known, const char *name, int error, const char *file,
                           const char *function, unsigned line, bool with_assertions)
{
    void *library = NULL;

    if (!*known)
        *known = dlsym(RTLD_DEFAULT, name);
    if (!*known && (library = dlopen("libc10_cuda.so", RTLD_LAZY | RTLD_NOLOAD)))
        *known = dlsym(library, name);
    if (error)
        ck_last_error = cudaSuccess;
    if (*known) {
        ((void (*)(int, const char *, const char *, unsigned, bool)) *
         known)(error, file, function, line, with_assertions);
    } else if (error) {
        /* Without this hook the loader would have refused the library, for the same reason. */
        (void)fprintf(stderr, "%s:%u: CUDA error %d, and PyTorch lacks %s\n", file, line, error,
                      name);
        abort();
    }
}

#define TORCH_CHECK_HOOK(name)                                                                     \
    __attribute__((weak)) void name(int error, const char *file, const char *function,             \
                                    unsigned line, bool with_assertions)                           \
    {                                                                                              \
        static void *_Atomic known;                                                                \
        check_in_torch(&known, #name, error, file, function, line, with_assertions);               \
    }

/* c10::cuda::c10_cuda_check_implementation(), whose line number has been an int and an unsigned. */
TORCH_CHECK_HOOK(_ZN3c104cuda29c10_cuda_check_implementationEiPKcS2_ib)
TORCH_CHECK_HOOK(_ZN3c104cuda29c10_cuda_check_implementationEiPKcS2_jb)
