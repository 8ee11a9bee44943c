/* An extension is a library or program from `cukiln build`, which makes programs of its fatbins. */
#ifndef CK_FLEET_EXTENSION_H
#define CK_FLEET_EXTENSION_H

#include "compile/toolchain.h"
#include "cukiln_fleet.h"
#include "image/binary.h"

/* Makes the programs that the extension itself will make, and hands each to `take`. */
cukiln_status ck_extension_programs(cukiln_runtime *runtime, const char *path,
                                    const ck_binary *binary, int min_arch, cukiln_program_fn take,
                                    void *data);

/*
 * How a program with no CUDA source would get its code from the driver, or from `assemblers`, which
 * may be NULL. If it would get none, *rung is CUKILN_RUNG_NONE and `why` gets the cause and the
 * fix.
 */
cukiln_status ck_program_route_without_bundle(cukiln_rung *rung, ck_arch *arch, ck_buf *why,
                                              const cukiln_program *program, ck_target target,
                                              const ck_toolchains *assemblers);

#endif
