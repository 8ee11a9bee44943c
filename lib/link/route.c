/* Listing the ways to link a program. Nothing here loads a library or calls the driver. */
#include "link/route.h"

#include "source/stand_ins/stand_ins.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

enum { MAJOR = 1000 };

typedef struct route_lister {
    ck_link_routes *routes;
    ck_arena *arena;
    const ck_route_query *query;
    ck_link_inputs inputs;
    ck_buf why;
    bool lacks_nvrtc; /* a linker would have done, but for that */
} route_lister;

ck_short_text ck_linker_format(const ck_linker_id *linker)
{
    ck_short_text name = {"the driver's linker"};

    if (linker->build_id[0])
        (void)snprintf(name.text, sizeof name.text, "%s %.12s",
                       ck_linker_is_ptxas(linker) ? "ptxas" : "nvJitLink",
                       ck_version_format(linker->version).text);
    return name;
}

/* nvJitLink can't be asked for its archs, but has those of the NVRTC of its version. */
static bool toolkit_has_arch(int version, ck_arch arch)
{
    return ck_toolkit_has_sm(version, arch.sm) && ck_arch_has_suffix(arch.sm, arch.suffix, version);
}

/* For an arch that is newer than the NVRTC, the sources become PTX for the linker to assemble. */
static bool choose_source_arch(ck_arch *source_arch, int nvrtc, ck_arch arch)
{
    *source_arch = arch;
    if (toolkit_has_arch(nvrtc, arch))
        return true;
    for (source_arch->ptx = true; !arch.suffix && --source_arch->sm >= CK_OLDEST_SM;)
        if (ck_sm_is_known(source_arch->sm) && toolkit_has_arch(nvrtc, *source_arch))
            return true;
    return false;
}

/* A linker takes no code from a later version, and LTO-IR only from its own major version. */
static bool linker_takes(const route_lister *self, int linker, int compiler)
{
    return compiler <= linker && (!self->inputs.has_lto_ir || compiler / MAJOR == linker / MAJOR);
}

/* Adds the route as it is, or once for each NVRTC that suits, those that know the arch first. */
static cukiln_status add_routes(route_lister *self, ck_link_route route, const char *linker)
{
    const ck_toolchains *nvrtcs = self->query->nvrtcs;
    ck_link_routes *routes = self->routes;
    ck_linker_id linker_id = route.id.linker;
    size_t before = routes->count;

    if (!self->inputs.has_source)
        return CK_APPEND(self->arena, routes->items, routes->count, route);
    for (size_t i = 0; i < 2 * nvrtcs->count; i++) {
        route.nvrtc = &nvrtcs->items[i % nvrtcs->count];
        route.id = route.nvrtc->id;
        route.id.linker = linker_id;
        if (linker_takes(self, linker_id.version, route.id.nvrtc) &&
            choose_source_arch(&route.source_arch, route.id.nvrtc, route.arch) &&
            route.source_arch.ptx == (i >= nvrtcs->count))
            CK_TRY(CK_APPEND(self->arena, routes->items, routes->count, route));
    }
    if (routes->count == before) {
        self->lacks_nvrtc = true;
        ck_buf_printf(&self->why, "\n  %s needs an NVRTC for %s, of version %s or older%s", linker,
                      ck_arch_format(route.arch).text, ck_version_format(linker_id.version).text,
                      self->inputs.has_lto_ir ? ", and of the same major version for LTO" : "");
    }
    return CUKILN_OK;
}

static cukiln_status add_linker(route_lister *self, const ck_linker *linker)
{
    ck_arch arch = self->inputs.arch;
    int version = linker->id.version, min_driver = ck_arch_min_driver(arch, version);
    const char *name = ck_arena_printf(self->arena, "%s at %s", ck_linker_format(&linker->id).text,
                                       linker->library);

    if (!name)
        return ck_no_memory();
    if (!toolkit_has_arch(version, arch))
        ck_buf_printf(&self->why, "\n  %s does not support %s", name, ck_arch_format(arch).text);
    else if (min_driver > self->query->driver)
        ck_buf_printf(&self->why, "\n  %s makes code that needs driver %s", name,
                      ck_version_format(min_driver).text);
    else if (self->inputs.toolkit > version)
        ck_buf_printf(&self->why, "\n  %s is older than the program's code, which is from CUDA %s",
                      name, ck_version_format(self->inputs.toolkit).text);
    else
        return add_routes(self,
                          (ck_link_route){{.revision = CK_TOOLCHAIN_REVISION, .linker = linker->id},
                                          arch,
                                          min_driver,
                                          .inputs = self->inputs,
                                          linker},
                          name);
    return CUKILN_OK;
}

/* The first option that ptxas must obey, and that the driver has no way to be given. */
static const char *option_for_ptxas(const ck_recipe *recipe)
{
    for (size_t i = 0; i < recipe->option_count; i++)
        if (ck_str_starts(ck_str_of(recipe->options[i]), "--ptxas-options=") &&
            !strstr(recipe->options[i], "verbose") && !strstr(recipe->options[i], "warn"))
            return recipe->options[i];
    return NULL;
}

static cukiln_status add_driver(route_lister *self)
{
    const ck_route_query *query = self->query;
    const char *option = self->inputs.has_ptx ? option_for_ptxas(query->recipe) : NULL;

    if (self->inputs.has_lto_ir)
        ck_buf_add_text(&self->why, "\n  the driver's linker has no link-time optimisation");
    else if (self->inputs.toolkit > query->driver)
        ck_buf_printf(&self->why,
                      "\n  the driver's linker is older than the program's code, which is from "
                      "CUDA %s",
                      ck_version_format(self->inputs.toolkit).text);
    else if (option)
        ck_buf_printf(&self->why, "\n  the driver's linker does not take %s", option);
    else
        return add_routes(
            self,
            (ck_link_route){{.revision = CK_TOOLCHAIN_REVISION, .linker = {query->driver}},
                            self->inputs.arch,
                            query->driver,
                            .inputs = self->inputs,
                            .device = query->device},
            "the driver's linker");
    return CUKILN_OK;
}

static cukiln_status add_loadable(route_lister *self, const ck_variant *variant)
{
    int min_driver = ck_arch_min_driver(variant->arch, variant->toolkit);

    if (min_driver <= self->query->driver)
        return CK_APPEND(
            self->arena, self->routes->items, self->routes->count,
            (ck_link_route){
                {.revision = CK_TOOLCHAIN_REVISION}, variant->arch, min_driver, variant});
    ck_buf_printf(&self->why, "\n  its %s code needs driver %s", ck_arch_format(variant->arch).text,
                  ck_version_format(min_driver).text);
    return CUKILN_OK;
}

/* Both ways take PTX out of its fatbin, so they must be able to follow the flags recorded there. */
static cukiln_status add_assemblers(route_lister *self)
{
    const ck_route_query *query = self->query;
    const ck_variant *variant = self->inputs.variants[0];
    ck_ptxas_flags flags;

    if (!variant || variant->kind != CK_UNIT_PTX)
        return CUKILN_OK;
    CK_TRY(ck_ptxas_flags_read(&flags, self->arena, variant));
    if (query->assemblers->linker_count == 0)
        ck_buf_add_text(&self->why, "\n  no ptxas was found; it is looked for beside NVRTC");
    for (size_t i = 0; flags.are_known && i < query->assemblers->linker_count; i++)
        CK_TRY(add_linker(self, &query->assemblers->linkers[i]));
    return query->has_driver && !flags.shape_code ? add_loadable(self, variant) : CUKILN_OK;
}

static cukiln_status add_linkers(route_lister *self)
{
    const ck_toolchains *linkers = self->query->linkers;

    if (self->query->recipe->is_whole)
        CK_TRY(add_assemblers(self));
    if (linkers->linker_count == 0)
        ck_buf_add_text(&self->why, "\n  no nvJitLink was found; it is looked for where NVRTC is");
    for (size_t i = 0; i < linkers->linker_count; i++)
        CK_TRY(add_linker(self, &linkers->linkers[i]));
    return self->query->has_driver ? add_driver(self) : CUKILN_OK;
}

static void advise(route_lister *self)
{
    const ck_route_query *query = self->query;
    int driver = query->driver == INT_MAX ? 0 : query->driver;
    const char *nvrtc = ck_target_package((ck_target){query->arch.sm, driver});
    const char *major = nvrtc ? nvrtc + strlen("nvidia-cuda-nvrtc") : "";

    ck_buf_add_text(&self->why, "\n  fix: ");
    if (self->inputs.toolkit / MAJOR > query->driver / MAJOR)
        ck_buf_printf(&self->why,
                      "use a driver for CUDA %d, or make the code with an older toolkit",
                      self->inputs.toolkit / MAJOR);
    else if (nvrtc && query->recipe->is_whole)
        ck_buf_printf(&self->why, "pip install --upgrade nvidia-cuda-nvcc%s, which has ptxas",
                      major);
    else if (!nvrtc || strcmp(major, "-cu11") == 0)
        ck_buf_printf(&self->why,
                      "no known nvJitLink suits this GPU and driver, so leave the program to the "
                      "driver's linker, on the GPU's own machine%s",
                      self->lacks_nvrtc ? ", with an NVRTC no newer than that driver" : "");
    else
        ck_buf_printf(&self->why, "pip install --upgrade nvidia-nvjitlink%s%s%s", major,
                      self->inputs.has_source ? " " : "", self->inputs.has_source ? nvrtc : "");
}

static cukiln_status list_routes(route_lister *self)
{
    const ck_route_query *query = self->query;
    const ck_variant *loadable = NULL;

    CK_TRY(ck_loadable_variant(&loadable, self->arena, query->recipe, query->arch));
    bool is_best = loadable && (query->arch.ptx || loadable->arch.sm == query->arch.sm);
    if (is_best)
        CK_TRY(add_loadable(self, loadable));
    if (query->arch.ptx && !loadable)
        return ck_fail(
            CUKILN_ERROR_UNSUPPORTED,
            "a linked program can be only a cubin, unless it is one unit that holds PTX\n"
            "  fix: name the arch as sm_%d",
            query->arch.sm);

    cukiln_status status =
        ck_link_inputs_choose(&self->inputs, self->arena, query->recipe, query->arch);
    if (status == CUKILN_OK && !query->arch.ptx)
        CK_TRY(add_linkers(self));
    else if (status != CUKILN_ERROR_UNSUPPORTED || !loadable)
        CK_TRY(status);
    if (loadable && !is_best && self->routes->count == 0)
        CK_TRY(add_loadable(self, loadable));
    if (self->routes->count)
        return CUKILN_OK;
    if (loadable && loadable->toolkit > self->inputs.toolkit)
        self->inputs.toolkit = loadable->toolkit;
    advise(self);
    CK_TRY(ck_buf_status(&self->why));
    return ck_fail(CUKILN_ERROR_NO_COMPILER, "%s", ck_buf_text(&self->why));
}

cukiln_status ck_link_routes_list(ck_link_routes *routes, ck_arena *arena,
                                  const ck_route_query *query)
{
    route_lister self = {routes, arena, query};

    *routes = (ck_link_routes){0};
    cukiln_status status = list_routes(&self);
    ck_buf_free(&self.why);
    return status;
}

cukiln_rung ck_route_rung(const ck_link_route *route, int sm)
{
    if (route->arch.ptx)
        return CUKILN_RUNG_PTX;
    return route->arch.sm == sm ? CUKILN_RUNG_COMPILED : CUKILN_RUNG_COMPATIBLE;
}

static cukiln_status find_arch(ck_arch *arch, ck_arena *arena, const ck_recipe *recipe)
{
    const ck_variant *loadable = NULL;
    ck_link_inputs inputs;

    CK_TRY(ck_loadable_variant(&loadable, arena, recipe, *arch));
    if (loadable && (arch->ptx || loadable->arch.sm == arch->sm)) {
        *arch = loadable->arch;
    } else if (!arch->ptx) {
        CK_TRY(ck_link_inputs_choose(&inputs, arena, recipe, *arch));
        *arch = inputs.arch;
    }
    return CUKILN_OK;
}

cukiln_status ck_linked_arch(ck_arch *arch, const ck_recipe *recipe)
{
    ck_arena scratch = {0};
    cukiln_status status = find_arch(arch, &scratch, recipe);

    ck_arena_free(&scratch);
    /* Any other failure will show again when the routes are listed. */
    return status == CUKILN_ERROR_NO_MEMORY ? status : CUKILN_OK;
}
