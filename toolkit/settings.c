/* The file of a thin toolkit's settings. Only the program that wrote it reads it. */
#include "toolkit/settings.h"

#include "toolkit/system.h"

enum { MAX_SIZE = 1 << 20 };

static void put_archs(ck_buf *file, const ck_arch_list *list)
{
    ck_buf_put_u32(file, (uint32_t)list->count);
    for (size_t i = 0; i < list->count; i++) {
        ck_buf_put_u32(file, (uint32_t)list->items[i].sm);
        ck_buf_put_u32(file, (uint32_t)list->items[i].suffix);
    }
}

void ck_toolkit_settings_write(ck_buf *file, const ck_toolkit_settings *settings)
{
    ck_buf_put_text(file, settings->nvcc);
    ck_buf_put_text(file, settings->headers);
    put_archs(file, &settings->known);
    put_archs(file, &settings->chosen);
}

static cukiln_status read_archs(ck_arch_list *list, ck_arena *arena, ck_reader *reader)
{
    for (size_t left = ck_read_count(reader, 2 * sizeof(uint32_t)); left; left--) {
        int sm = (int)(ck_read_u32(reader) % (CK_HIGHEST_SM + 1));
        CK_TRY(ck_arch_list_add(list, arena, (ck_arch){sm, (char)ck_read_u32(reader)}));
    }
    return CUKILN_OK;
}

cukiln_status ck_toolkit_settings_read(ck_toolkit_settings *settings, ck_arena *arena,
                                       const char *program)
{
    ck_buf file = {0};

    CK_TRY(ck_path_real(&program, arena, program));
    const char *folder = ck_path_folder(arena, program);
    *settings = (ck_toolkit_settings){folder ? ck_path_folder(arena, folder) : NULL};
    const char *path = ck_join(arena, settings->root, CK_SETTINGS_FILE);
    cukiln_status status = ck_file_read(&file, NULL, path, MAX_SIZE);
    ck_reader reader = {ck_buf_move(arena, &file)};
    CK_TRY(status);
    settings->nvcc = ck_arena_str(arena, ck_read_str(&reader));
    settings->headers = ck_arena_str(arena, ck_read_str(&reader));
    CK_TRY(read_archs(&settings->known, arena, &reader));
    CK_TRY(read_archs(&settings->chosen, arena, &reader));
    if (reader.failed || !settings->nvcc || !settings->headers || !settings->known.count)
        return ck_fail(CUKILN_ERROR_CORRUPT, "%s is damaged\n  fix: remove its folder", path);
    return CUKILN_OK;
}
