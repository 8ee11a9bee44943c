/* The images that a program uses, and the rule on shared state. */
#include "dispatch/program_image.h"

#include <string.h>

static bool serves(const ck_program_image *use, int sm)
{
    return use->shared->sm == sm && !use->shared->refused;
}

/* A map's key that is made of the bytes of the pointer stored at `pointer`. */
static ck_str address_key(const void *pointer)
{
    return (ck_str){pointer, sizeof(void *)};
}

/* With a NULL `use` this only makes room, so that the real call can't fail halfway. */
static bool index_kernels(cukiln_program *program, const ck_image *image, ck_program_image *use)
{
    for (size_t i = 0; i < image->entry_count; i++) {
        void **first = ck_str_map_add(&program->first_images, &program->arena,
                                      ck_str_of(image->entries[i].key));
        if (!first)
            return false;
        if (!*first)
            *first = use;
    }
    return true;
}

static ck_program_image *make_program_image(cukiln_program *program, ck_shared_image *shared,
                                            cukiln_rung rung, const char *reason)
{
    ck_program_image *use = ck_arena_alloc(&program->arena, 1, sizeof *use);
    bool *variable_in_use =
        ck_arena_alloc(&program->arena, shared->image->variable_count, sizeof(bool));

    reason = ck_arena_text(&program->arena, reason);
    if (!use || !variable_in_use || !reason || !index_kernels(program, shared->image, NULL))
        return NULL;
    (void)index_kernels(program, shared->image, use);
    *use = (ck_program_image){NULL,   shared->uses, &shared->uses, program,
                              shared, rung,         reason,        variable_in_use};
    if (use->next_use)
        use->next_use->link = &use->next_use;
    *(program->last_image ? &program->last_image->next : &program->images) = use;
    program->last_image = use;
    shared->uses = use;
    shared->users++;
    return use;
}

cukiln_status ck_program_add_image(cukiln_program *program, ck_shared_image *shared,
                                   cukiln_rung rung, const char *reason)
{
    ck_mutex_lock(&program->runtime->lock);
    void **use = ck_str_map_add(&program->images_by_address, &program->arena, address_key(&shared));
    bool added = use && (*use || (*use = make_program_image(program, shared, rung, reason)));
    shared->users--;
    ck_mutex_unlock(&program->runtime->lock);
    return added ? CUKILN_OK : ck_no_memory();
}

void ck_program_release_images(cukiln_program *program)
{
    ck_mutex_lock(&program->runtime->lock);
    for (ck_program_image *use = program->images; use; use = use->next) {
        *use->link = use->next_use;
        if (use->next_use)
            use->next_use->link = use->link;
        use->shared->users--;
    }
    ck_mutex_unlock(&program->runtime->lock);
}

bool ck_program_is_stateless(cukiln_program *program, int sm)
{
    bool has_image = false, has_state = false;

    ck_mutex_lock(&program->runtime->lock);
    for (const ck_program_image *use = program->images; use; use = use->next) {
        const ck_image *image = use->shared->image;
        if (!serves(use, sm))
            continue;
        has_image = true;
        for (size_t v = 0; v < image->variable_count; v++)
            has_state |= image->variables[v].is_state;
    }
    ck_mutex_unlock(&program->runtime->lock);
    return has_image && !has_state;
}

static bool uses_variable(const ck_program_image *use, const char *name)
{
    const ck_image *image = use->shared->image;

    for (size_t v = 0; v < image->variable_count; v++)
        if (use->variable_in_use[v] && strcmp(image->variables[v].name, name) == 0)
            return true;
    return false;
}

static void mark_in_use(ck_program_image *use, size_t variable)
{
    use->variable_in_use[variable] = true;
    use->shared->state_in_use = true;
}

/* Whether two images come from equal programs: one recipe, features and headers on disk. */
static bool same_program(const ck_image *a, const ck_image *b)
{
    if (!ck_hash_equal(a->source_hash, b->source_hash) || a->arch.suffix != b->arch.suffix ||
        a->headers.file_count != b->headers.file_count)
        return false;
    for (size_t i = 0; i < a->headers.file_count; i++)
        if (!ck_hash_equal(a->headers.files[i].hash, b->headers.files[i].hash))
            return false;
    return true;
}

/*
 * Whether another image's copy of the variable is in use. Equal programs share their globals, so
 * for a late instance their images count too. For a listed kernel they do not, as listing it is how
 * a user asks for a fresh image that has it.
 */
static bool in_use_elsewhere(const ck_program_image *use, const char *name, bool late)
{
    const ck_image *image = use->shared->image;

    for (const ck_shared_image *other =
             *ck_shared_images_of(use->program->runtime, image->source_hash);
         other; other = other->next) {
        if (other == use->shared || !other->state_in_use)
            continue;
        const ck_program_image *also_ours =
            ck_str_map_get(&use->program->images_by_address, address_key(&other));
        if (also_ours && serves(also_ours, use->shared->sm) && uses_variable(also_ours, name))
            return true;
        if (!late || !same_program(image, other->image))
            continue;
        for (const ck_program_image *other_use = other->uses; other_use;
             other_use = other_use->next_use)
            if (serves(other_use, use->shared->sm) && uses_variable(other_use, name))
                return true;
    }
    return false;
}

/* The name of a variable that the kernel would get a second copy of; NULL if there is none. */
static const char *duplicated_variable(const ck_program_image *use, const ck_kernel_entry *entry)
{
    bool late = ck_program_is_late(use->program, entry->key);

    for (size_t i = 0; i < entry->state_count; i++) {
        const char *name = use->shared->image->variables[entry->state[i]].name;
        if (!use->variable_in_use[entry->state[i]] && in_use_elsewhere(use, name, late))
            return name;
    }
    return NULL;
}

static cukiln_status bind_entry(ck_kernel_binding **binding, cukiln_kernel *kernel,
                                ck_program_image *use, const ck_kernel_entry *entry)
{
    ck_arena *arena = &kernel->program->arena;
    const ck_image *image = use->shared->image;
    ck_kernel_binding *made = ck_arena_alloc(arena, 1, sizeof *made);
    const cukiln_param **params = ck_arena_alloc(arena, entry->param_count, sizeof *params);
    const char *arch = ck_arena_text(arena, ck_arch_format(image->arch).text);

    if (!made || !params || !arch)
        return ck_no_memory();
    for (size_t i = 0; i < entry->param_count; i++)
        params[i] = &entry->params[i];
    for (size_t i = 0; i < entry->state_count; i++)
        mark_in_use(use, entry->state[i]);
    made->sm = use->shared->sm;
    made->code_sm = entry->source_sm ? entry->source_sm : image->arch.sm;
    made->shared = use->shared;
    made->launch_needs = ck_entry_driver_need(entry);
    made->info = (cukiln_kernel_info){
        .name = kernel->key,
        .lowered_name = entry->lowered,
        .params = params,
        .param_count = entry->param_count,
        .arch = arch,
        .nvrtc_version = image->toolchain.nvrtc,
        .rung = use->rung,
        .origin = use->shared->origin,
        .reason = use->reason,
    };
    made->next = atomic_load(&kernel->bindings);
    kernel->bindings = *binding = made;
    return CUKILN_OK;
}

ck_kernel_binding *ck_kernel_find_binding(cukiln_kernel *kernel, int sm)
{
    ck_kernel_binding *binding = kernel->bindings;

    while (binding && binding->sm != sm)
        binding = binding->next;
    return binding;
}

static cukiln_status bind_locked(ck_kernel_binding **binding, cukiln_kernel *kernel, int sm)
{
    const char *duplicated = NULL;

    if ((*binding = ck_kernel_find_binding(kernel, sm)))
        return CUKILN_OK;
    for (ck_program_image *use =
             ck_str_map_get(&kernel->program->first_images, ck_str_of(kernel->key));
         use; use = use->next) {
        const ck_kernel_entry *entry = ck_image_entry(use->shared->image, kernel->key);
        if (entry && serves(use, sm) && !(duplicated = duplicated_variable(use, entry)))
            return bind_entry(binding, kernel, use, entry);
    }
    if (!duplicated)
        return CUKILN_OK;
    return ck_fail(CUKILN_ERROR_INVALID,
                   "%s of %s uses the variable %s, which is already in use in an image that lacks "
                   "this kernel; it would get a separate copy\n"
                   "  fix: list it up front, in the program's `kernels` option",
                   kernel->key, kernel->program->name, duplicated);
}

cukiln_status ck_program_bind_kernel(ck_kernel_binding **binding, cukiln_kernel *kernel, int sm)
{
    ck_mutex_lock(&kernel->program->runtime->lock);
    cukiln_status status = bind_locked(binding, kernel, sm);
    ck_mutex_unlock(&kernel->program->runtime->lock);
    return status;
}

void ck_program_unbind_kernel(cukiln_kernel *kernel, const ck_kernel_binding *binding)
{
    ck_mutex_lock(&kernel->program->runtime->lock);
    _Atomic(ck_kernel_binding *) *link = &kernel->bindings;
    while (*link && *link != binding)
        link = &atomic_load(link)->next;
    if (*link)
        *link = atomic_load(&atomic_load(link)->next);
    ck_mutex_unlock(&kernel->program->runtime->lock);
}

static cukiln_status fail_unknown_variable(const ck_program_image *use, const char *key)
{
    const ck_image *image = use->shared->image;
    ck_buf known = {0};

    for (size_t v = 0; v < image->variable_count; v++)
        ck_buf_printf(&known, "%s%s", v ? ", " : "", image->variables[v].name);
    ck_error_set(CUKILN_ERROR_NOT_FOUND, "%s has no device variable %s; it has %s",
                 use->program->name, key, known.size ? ck_buf_text(&known) : "none");
    ck_buf_free(&known);
    return CUKILN_ERROR_NOT_FOUND;
}

static cukiln_status find_variable_locked(ck_shared_image **shared, const ck_variable **variable,
                                          cukiln_program *program, int sm, const char *key)
{
    const ck_program_image *seen = NULL;

    for (ck_program_image *use = program->images; use; use = use->next) {
        const ck_image *image = use->shared->image;
        if (!serves(use, sm))
            continue;
        seen = use;
        for (size_t v = 0; v < image->variable_count; v++) {
            *variable = &image->variables[v];
            bool matches = strcmp((*variable)->name, key) == 0 ||
                           (!image->toolchain.nvrtc && strcmp((*variable)->lowered, key) == 0);
            if (!matches || in_use_elsewhere(use, (*variable)->name, false))
                continue;
            if ((*variable)->is_state)
                mark_in_use(use, v);
            *shared = use->shared;
            return CUKILN_OK;
        }
    }
    return seen ? fail_unknown_variable(seen, key) : CUKILN_OK;
}

cukiln_status ck_program_find_variable(ck_shared_image **shared, const ck_variable **variable,
                                       cukiln_program *program, int sm, const char *key)
{
    *shared = NULL;
    ck_mutex_lock(&program->runtime->lock);
    cukiln_status status = find_variable_locked(shared, variable, program, sm, key);
    ck_mutex_unlock(&program->runtime->lock);
    return status;
}
