/*
 * A route is one way to turn a linked program into an image for an arch: with which linker, and
 * with which NVRTC for its CUDA sources. A launch and a prewarm choose from the same list.
 */
#ifndef CK_LINK_ROUTE_H
#define CK_LINK_ROUTE_H

#include "compile/toolchain.h"
#include "link/inputs.h"

typedef struct ck_link_route {
    ck_toolchain_id id; /* as the image will record it */
    ck_arch arch;       /* of the image */
    int min_driver;

    const ck_variant *loadable; /* if set, this is the image's code, and nothing is linked */

    ck_link_inputs inputs;
    const ck_linker *linker;   /* an nvJitLink or a ptxas; NULL for the driver's own linker */
    cukiln_device *device;     /* on which that one runs */
    const ck_toolchain *nvrtc; /* NULL if there is no CUDA source */
    ck_arch source_arch;       /* `arch`, or PTX if that NVRTC does not know the arch */
} ck_link_route;

typedef struct ck_route_query {
    const ck_recipe *recipe;
    ck_arch arch;
    int driver;            /* that must load the image; INT_MAX for any */
    cukiln_device *device; /* a GPU of that arch under that driver; NULL if there is none here */
    bool has_driver;       /* the driver's own tools can be used, here or on the GPU's machine */
    const ck_toolchains *nvrtcs, *linkers;
    const ck_toolchains *assemblers; /* only a whole program needs them */
} ck_route_query;

typedef struct ck_link_routes {
    ck_link_route *items; /* the best first */
    size_t count;
} ck_link_routes;

/*
 * Lists the routes, which point into the arena. A cubin for this very arch comes first, then each
 * nvJitLink from the newest, then the driver's linker, and last a compatible cubin. For a whole
 * program, each ptxas and then PTX for the driver to compile come before the linkers.
 *
 * If there is none, it fails. CUKILN_ERROR_UNSUPPORTED means that the program has no code for the
 * GPU. CUKILN_ERROR_NO_COMPILER has indented lines, each after a newline, on what was found and the
 * fix, for the caller to put a subject before.
 */
cukiln_status ck_link_routes_list(ck_link_routes *routes, ck_arena *arena,
                                  const ck_route_query *query);

cukiln_rung ck_route_rung(const ck_link_route *route, int sm);

/* The arch that the best route's image would have, whichever tools are installed. */
cukiln_status ck_linked_arch(ck_arch *arch, const ck_recipe *recipe);

/* Names the linker of an image, such as "nvJitLink 13.0" or "the driver's linker". */
ck_short_text ck_linker_format(const ck_linker_id *linker);

#endif
