/* Choosing the NVRTC, or the way of linking, that serves a GPU best. */
#include "dispatch/compile_plan.h"

#include "dispatch/linked_build.h"

void ck_plan_explain_search(ck_buf *why, const ck_toolchains *toolchains)
{
    ck_buf_add_text(why, "\n  no NVRTC was found; these places were tried:");
    for (size_t i = 0; i < toolchains->searched_count; i++)
        ck_buf_printf(why, "\n    %s", toolchains->searched[i]);
}

void ck_plan_advise_search_path(ck_buf *advice, const cukiln_runtime *runtime)
{
    if (runtime->settings.nvrtc)
        ck_buf_add_text(advice, "\n  CUKILN_NVRTC is set, so add a new NVRTC's folder to it");
}

typedef struct planner {
    cukiln_runtime *runtime;
    const ck_image_needs *needs;
    ck_excluded_compilers excluded;
    const ck_cancel *cancel;
    ck_buf *why;
} planner;

static bool is_excluded(ck_excluded_compilers excluded, const ck_toolchain_id *id, ck_arch arch)
{
    for (size_t i = 0; i < excluded.count; i++) {
        const ck_excluded_compiler *exclusion = &excluded.items[i];
        if (ck_toolchain_id_equal(&exclusion->toolchain, id) &&
            (!exclusion->arch.sm || ck_arch_equal(exclusion->arch, arch)))
            return true;
    }
    return false;
}

/* Improves the plan if this toolchain can. One that can't be loaded only adds a line to `why`. */
static cukiln_status consider(ck_compile_plan *plan, const planner *self,
                              const ck_toolchain *toolchain)
{
    ck_nvrtc_info nvrtc;
    ck_arch arch;
    cukiln_status status = ck_pool_describe(&nvrtc, self->runtime->pool, toolchain, self->cancel);

    if (status == CUKILN_ERROR_NO_COMPILER) {
        ck_buf_printf(self->why, "\n  %s", cukiln_error_message());
        return CUKILN_OK;
    }
    CK_TRY(status);
    for (cukiln_rung rung = CUKILN_RUNG_COMPILED; rung <= CUKILN_RUNG_PTX; rung++) {
        if (!ck_ladder_arch(&arch, rung, &nvrtc, self->needs) ||
            is_excluded(self->excluded, &toolchain->id, arch))
            continue;
        if (!plan->rung || rung < plan->rung || (rung == plan->rung && arch.sm > plan->arch.sm))
            *plan = (ck_compile_plan){rung, toolchain, arch, self->excluded.count > 0};
        return CUKILN_OK;
    }
    ck_buf_printf(self->why, "\n  NVRTC %s at %s ", ck_version_format(nvrtc.version).text,
                  toolchain->library);
    ck_ladder_explain_compiler(self->why, &nvrtc, self->needs);
    return CUKILN_OK;
}

/* Asking an NVRTC means loading it, so stop at the first that can do no better. */
static cukiln_status consider_all(ck_compile_plan *plan, const planner *self,
                                  const ck_toolchains *toolchains)
{
    for (size_t i = 0; i < toolchains->count && plan->rung != CUKILN_RUNG_COMPILED; i++)
        CK_TRY(consider(plan, self, &toolchains->items[i]));
    return CUKILN_OK;
}

cukiln_status ck_plan_compile(ck_compile_plan *plan, ck_buf *why, cukiln_runtime *runtime,
                              const ck_image_needs *needs, ck_excluded_compilers excluded,
                              const ck_cancel *cancel)
{
    const planner self = {runtime, needs, excluded, cancel, why};
    const ck_toolchains *toolchains = NULL;
    size_t start = why->size;

    *plan = (ck_compile_plan){0};
    CK_TRY(ck_runtime_toolchains(&toolchains, runtime));
    if (!ck_toolchains_are_stale(toolchains))
        CK_TRY(consider_all(plan, &self, toolchains));
    /* An NVRTC may have been installed or upgraded since this process last looked. */
    if (!plan->rung) {
        ck_buf_truncate(why, start);
        CK_TRY(ck_runtime_find_toolchains_again(&toolchains, runtime));
        CK_TRY(consider_all(plan, &self, toolchains));
    }
    if (plan->rung) {
        ck_buf_truncate(why, start);
        return CUKILN_OK;
    }
    if (toolchains->count == 0)
        ck_plan_explain_search(why, toolchains);
    ck_buf_add_text(why, "\n  fix: ");
    ck_ladder_advise(why, needs);
    ck_plan_advise_search_path(why, runtime);
    return ck_buf_status(why);
}

cukiln_status ck_plan_link(ck_compile_plan *plan, ck_buf *why, ck_arena *arena,
                           cukiln_runtime *runtime, ck_route_query query,
                           ck_excluded_compilers excluded)
{
    ck_link_routes routes = {0};
    cukiln_status status = ck_runtime_routes(&routes, arena, runtime, query);

    *plan = (ck_compile_plan){0};
    if (status == CUKILN_ERROR_NO_COMPILER) {
        ck_buf_add_text(why, cukiln_error_message());
        ck_plan_advise_search_path(why, runtime);
        return ck_buf_status(why);
    }
    for (size_t i = 0; status == CUKILN_OK && !plan->rung && i < routes.count; i++) {
        const ck_link_route *route = &routes.items[i];

        if (!is_excluded(excluded, &route->id, route->arch))
            *plan = (ck_compile_plan){ck_route_rung(route, query.arch.sm), NULL, route->arch,
                                      excluded.count > 0, route};
    }
    return status;
}
