/*
 * The kernels and variables of a linked image. The code decides which exist. Those that come from
 * CUDA source keep the names and types that their unit's image has; the others have only sizes.
 */
#include "link/linked_tables.h"

#include "base/str_map.h"
#include "compile/variable_table.h"
#include "image/cubin.h"
#include "image/ptx.h"
#include "link/route.h"

#include <stdlib.h>
#include <string.h>

typedef struct table_builder {
    ck_image *image;
    ck_arena *scratch;
    const ck_compile_request *request;
    ck_image *const *compiled;
    bool has_binary_units;
    int oldest_sm; /* the oldest arch among the chosen variants; 0 if there are none */
    uint32_t *state;
    size_t state_count;
    ck_str_map name_counts; /* how many kernels and variables have each lowered name */
} table_builder;

/* Two units may each have a static symbol of one name. LTO then renames one, as to "scale$5". */
static cukiln_status count_name(table_builder *self, const char *lowered)
{
    ck_str name = ck_str_of(lowered);
    const char *mark = strrchr(lowered, '$');

    if (mark && !mark[1 + strspn(mark + 1, "0123456789")])
        name.size = (size_t)(mark - lowered);
    size_t *count = ck_str_map_get_or_alloc(&self->name_counts, self->scratch, name, sizeof *count);
    if (!count)
        return ck_no_memory();
    ++*count;
    return CUKILN_OK;
}

static bool is_shared_name(const table_builder *self, const char *lowered)
{
    const size_t *count = ck_str_map_get(&self->name_counts, ck_str_of(lowered));

    return self->request->recipe->unit_count > 1 && count && *count > 1;
}

static const ck_variable *find_compiled_variable(const table_builder *self, const char *lowered)
{
    for (size_t unit = 0; unit < self->request->recipe->unit_count; unit++)
        for (size_t i = 0; self->compiled[unit] && i < self->compiled[unit]->variable_count; i++)
            if (strcmp(self->compiled[unit]->variables[i].lowered, lowered) == 0)
                return &self->compiled[unit]->variables[i];
    return NULL;
}

/* Without its source, a variable may be mutable. */
static cukiln_status add_variable(table_builder *self, const ck_module_variable *found)
{
    const ck_variable *known = find_compiled_variable(self, found->lowered);
    ck_image *image = self->image;
    ck_demangled symbol;

    CK_TRY(ck_demangle(&symbol, self->scratch, found->lowered));
    /* nvcc -rdc renames a static variable in this way, which is like the compiler's own names. */
    bool is_users = ck_variable_is_users(found->lowered, &symbol) ||
                    ck_str_starts(ck_str_of(found->lowered), "__nv_static_");
    if (!known && !(self->has_binary_units && is_users))
        return CUKILN_OK;
    /* Only an instance that is compiled later could get a second copy of a variable. */
    if (self->compiled[0] && (!known || known->is_state))
        CK_TRY(CK_APPEND(&image->arena, self->state, self->state_count,
                         (uint32_t)image->variable_count));
    CK_TRY(ck_variable_add(image, found, &symbol, !known || known->is_state));

    /* The driver would give either one, so the host gets neither, and its error shows why. */
    ck_variable *added = &image->variables[image->variable_count - 1];
    if (is_shared_name(self, found->lowered))
        added->name = ck_arena_printf(&image->arena, "%s (in several units)", added->name);
    return added->name ? CUKILN_OK : ck_no_memory();
}

/*
 * `typed` is the kernel's entry in its unit's image, or NULL. Calls between units are not traced,
 * so each kernel counts as reaching every mutable variable.
 */
static cukiln_status add_entry(table_builder *self, const ck_module_kernel *kernel, const char *key,
                               const ck_kernel_entry *typed, int source_sm)
{
    if (is_shared_name(self, kernel->lowered))
        return ck_fail(CUKILN_ERROR_COMPILE,
                       "%s does not link, as more than one of its units has a kernel %s\n"
                       "  fix: rename one, or put it in a namespace",
                       self->request->name, key);

    ck_arena *arena = &self->image->arena;
    ck_kernel_entry entry = {
        .key = ck_arena_text(arena, key),
        .lowered = ck_arena_text(arena, kernel->lowered),
        .on_request = typed && typed->on_request,
        .params = ck_arena_alloc(arena, kernel->param_count, sizeof *entry.params),
        .param_count = kernel->param_count,
        .state = self->state,
        .state_count = self->state_count,
        .source_sm = source_sm < self->image->arch.sm ? source_sm : 0,
    };

    entry.name = entry.key;
    if (!entry.key || !entry.lowered || !entry.params)
        return ck_no_memory();
    for (size_t i = 0; i < entry.param_count; i++) {
        cukiln_param *param = &entry.params[i];

        if (typed && typed->param_count == entry.param_count)
            *param = typed->params[i];
        param->size = kernel->params[i].size;
        param->offset = kernel->params[i].offset;
        if (!(param->name = ck_arena_text(arena, param->name ? param->name : "")))
            return ck_no_memory();
    }
    return CK_APPEND(arena, self->image->entries, self->image->entry_count, entry);
}

static bool is_requested(const table_builder *self, const char *key)
{
    for (size_t i = 0; i < self->request->kernel_count; i++)
        if (strcmp(self->request->kernels[i], key) == 0)
            return true;
    return false;
}

/* Adds the kernel under each name that its unit's image has for it. */
static cukiln_status add_compiled_kernel(table_builder *self, const ck_module_kernel *kernel,
                                         const ck_image *unit)
{
    const ck_kernel_entry *last = NULL;

    for (size_t i = 0; i < unit->entry_count; i++) {
        const ck_kernel_entry *entry = &unit->entries[i];

        if (strcmp(entry->lowered, kernel->lowered) == 0)
            CK_TRY(add_entry(self, kernel, entry->key, last = entry, unit->arch.sm));
    }
    if (!last || ck_image_entry(unit, kernel->lowered) || !is_requested(self, kernel->lowered))
        return CUKILN_OK;
    ck_kernel_entry by_lowered_name = *last;
    by_lowered_name.on_request = true;
    return add_entry(self, kernel, kernel->lowered, &by_lowered_name, unit->arch.sm);
}

/* A kernel with no source goes by its lowered name and, unless it is a template's, by its own. */
static cukiln_status add_kernel(table_builder *self, const ck_module_kernel *kernel)
{
    size_t before = self->image->entry_count;
    ck_demangled symbol;

    for (size_t i = 0; i < self->request->recipe->unit_count; i++)
        if (self->compiled[i] && self->image->entry_count == before)
            CK_TRY(add_compiled_kernel(self, kernel, self->compiled[i]));
    if (self->image->entry_count > before || !self->has_binary_units ||
        strstr(kernel->lowered, "cuda_device_runtime"))
        return CUKILN_OK;
    CK_TRY(ck_demangle(&symbol, self->scratch, kernel->lowered));
    if (symbol.name[0] && symbol.kind != CK_SYMBOL_TEMPLATE &&
        strcmp(symbol.name, kernel->lowered) != 0)
        CK_TRY(add_entry(self, kernel, symbol.name, NULL, self->oldest_sm));
    return add_entry(self, kernel, kernel->lowered, NULL, self->oldest_sm);
}

static int compare_entries(const void *first, const void *second)
{
    const ck_kernel_entry *a = first, *b = second;
    int order = strcmp(a->key, b->key);

    return order ? order : strcmp(a->lowered, b->lowered);
}

/* A name that several kernels share names none of them, so each is left with its lowered name. */
static void sort_entries(ck_image *image)
{
    ck_kernel_entry *entries = image->entries;
    const char *previous = "";
    size_t kept = 0;

    if (image->entry_count < 2)
        return;
    qsort(entries, image->entry_count, sizeof *entries, compare_entries);
    for (size_t i = 0; i < image->entry_count; i++) {
        const char *key = entries[i].key;

        if (strcmp(key, previous) == 0 ||
            (i + 1 < image->entry_count && strcmp(key, entries[i + 1].key) == 0))
            entries[i].key = entries[i].name = entries[i].lowered;
        previous = key;
    }
    qsort(entries, image->entry_count, sizeof *entries, compare_entries);
    for (size_t i = 0; i < image->entry_count; i++)
        if (kept == 0 || compare_entries(&entries[kept - 1], &entries[i]) != 0)
            entries[kept++] = entries[i];
    image->entry_count = kept;
}

cukiln_status ck_linked_tables_fill(ck_image *image, ck_arena *scratch,
                                    const ck_compile_request *request, ck_image *const *compiled)
{
    const ck_link_route *route = request->route;
    table_builder self = {image, scratch, request, compiled};
    ck_module_info code;

    for (size_t i = 0; i < request->recipe->unit_count; i++) {
        const ck_variant *variant = route->loadable ? route->loadable : route->inputs.variants[i];

        self.has_binary_units |= !compiled[i];
        if (variant && (!self.oldest_sm || variant->arch.sm < self.oldest_sm))
            self.oldest_sm = variant->arch.sm;
    }
    CK_TRY(image->arch.ptx ? ck_ptx_read(&code, scratch, image->code)
                           : ck_cubin_read(&code, scratch, image->code));
    for (size_t i = 0; i < code.variable_count; i++)
        CK_TRY(count_name(&self, code.variables[i].lowered));
    for (size_t i = 0; i < code.kernel_count; i++)
        CK_TRY(count_name(&self, code.kernels[i].lowered));
    for (size_t i = 0; i < code.variable_count; i++)
        CK_TRY(add_variable(&self, &code.variables[i]));
    for (size_t i = 0; i < code.kernel_count; i++)
        CK_TRY(add_kernel(&self, &code.kernels[i]));
    sort_entries(image);
    return CUKILN_OK;
}
