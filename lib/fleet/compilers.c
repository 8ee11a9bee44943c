/* Asking all of a runtime's NVRTCs what they can do. */
#include "fleet/compilers.h"

#include "base/tasks.h"

typedef struct compiler_query {
    ck_compiler *compilers;
    ck_pool *pool;
} compiler_query;

/* A compiler that can't be used is only noted. */
static cukiln_status describe_one(void *data, size_t task)
{
    const compiler_query *self = data;
    ck_compiler *compiler = &self->compilers[task];
    ck_nvrtc_info info;
    cukiln_status status = ck_pool_describe(&info, self->pool, compiler->toolchain, NULL);

    if (status == CUKILN_OK)
        compiler->info = info;
    else
        ck_error_save(&compiler->fault, status);
    return status == CUKILN_ERROR_NO_MEMORY ? status : CUKILN_OK;
}

cukiln_status ck_compilers_describe(ck_compilers *compilers, ck_arena *arena,
                                    cukiln_runtime *runtime, ck_pool *pool)
{
    const ck_toolchains *toolchains = NULL;

    *compilers = (ck_compilers){0};
    CK_TRY(ck_runtime_toolchains(&toolchains, runtime));
    size_t count = toolchains->count;
    compiler_query self = {ck_arena_alloc(arena, count, sizeof *self.compilers), pool};
    if (!self.compilers)
        return ck_no_memory();
    for (size_t i = 0; i < count; i++)
        self.compilers[i] =
            (ck_compiler){&toolchains->items[i], {.version = toolchains->items[i].id.nvrtc}};
    *compilers = (ck_compilers){self.compilers, count};

    ck_tasks tasks = {count, describe_one, &self};
    return ck_tasks_run(&tasks, count);
}

void ck_compilers_clear(ck_compilers *compilers)
{
    for (size_t i = 0; i < compilers->count; i++)
        ck_error_clear(&compilers->items[i].fault);
}
