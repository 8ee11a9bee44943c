/*
 * The variants in a fatbin. NVIDIA does not document the format; this is what nvcc writes. Payloads
 * may be compressed, and make up nearly all of a large library, so they are never touched.
 */
#include "image/fatbin.h"

#include "image/cubin.h"
#include "image/elf_file.h"
#include "image/ptx.h"

#include <string.h>

static const uint32_t fatbin_magic = 0xba55ed50;

enum { KIND_PTX = 1, KIND_CUBIN = 2, KIND_LTO_IR = 8 };
enum { AT_UNPACKED_SIZE = 56 }; /* in the header of a compressed entry */
enum { FLAG_LZ4 = 0x2000, FLAG_ZSTD = 0x8000, FLAG_SPECIFIC = 0x100000, FLAG_FAMILY = 0x200000 };

typedef struct fatbin_header {
    uint32_t magic;
    uint16_t version, header_size;
    uint64_t entries_size;
} fatbin_header;

typedef struct entry_header {
    uint16_t kind, version;
    uint32_t header_size;
    uint64_t payload_size;
    uint32_t compressed_size, options_offset;
    uint16_t minor, major; /* PTX's .version, or 1 and a cubin's ELF ABI version */
    uint32_t sm;
    uint32_t name_offset, name_size;
    uint64_t flags;
} entry_header;

static cukiln_status damaged(void)
{
    return ck_fail(CUKILN_ERROR_CORRUPT, "its GPU code is damaged or cut short");
}

bool ck_fatbin_starts(ck_str bytes)
{
    uint32_t magic;

    return ck_peek(&magic, sizeof magic, bytes, 0) && magic == fatbin_magic;
}

bool ck_fatbin_seek(ck_str *rest)
{
    const fatbin_header usual = {fatbin_magic, 1, sizeof usual};
    const char *start =
        memmem(rest->data, rest->size, &usual, offsetof(fatbin_header, entries_size));

    if (start)
        *rest = (ck_str){start, rest->size - (size_t)(start - rest->data)};
    return start != NULL;
}

cukiln_status ck_fatbin_add(ck_fatbin *fatbin, ck_binary_code code)
{
    ck_binary_code *at = fatbin->codes, *end = at + fatbin->count;

    while (at < end && ck_arch_compare(at->arch, code.arch) < 0)
        at++;
    if (at < end && ck_arch_equal(at->arch, code.arch)) {
        if (code.min_driver < at->min_driver)
            *at = code;
        return CUKILN_OK;
    }
    if (fatbin->count == CK_FATBIN_MAX_CODES)
        return ck_fail(CUKILN_ERROR_CORRUPT, "its GPU code claims more than %d archs",
                       CK_FATBIN_MAX_CODES);
    memmove(at + 1, at, (size_t)(end - at) * sizeof *at);
    *at = code;
    fatbin->count++;
    return CUKILN_OK;
}

/* Takes a header and its body off `rest`. */
static bool take_body(ck_str *body, ck_str *rest, uint64_t header_size, uint64_t body_size)
{
    if (!ck_slice(body, *rest, header_size, body_size))
        return false;
    size_t size = header_size + body_size;
    return ck_slice(rest, *rest, size, rest->size - size);
}

/* Takes one fatbin and the padding after it off `rest`, and gives its entries. */
static cukiln_status take_fatbin(ck_str *entries, ck_str *rest)
{
    fatbin_header header;

    if (!ck_peek(&header, sizeof header, *rest, 0) || header.magic != fatbin_magic ||
        header.header_size < sizeof header ||
        !take_body(entries, rest, header.header_size, header.entries_size))
        return damaged();
    while (rest->size && rest->data[0] == '\0')
        *rest = (ck_str){rest->data + 1, rest->size - 1};
    return CUKILN_OK;
}

/* The header has the place of an offset and a size, which in turn give the text. */
static bool read_ptxas_flags(ck_str *flags, ck_str header, uint32_t offset)
{
    uint32_t place[2] = {0};

    return !offset || (ck_peek(place, sizeof place, header, offset) &&
                       ck_slice(flags, header, place[0], place[1]));
}

/* Takes one entry off `rest`. If it is of an unknown kind, the variant's kind is CK_UNIT_FATBIN. */
static cukiln_status take_entry(ck_variant *variant, ck_str *rest)
{
    entry_header entry;
    ck_str whole = *rest;

    *variant = (ck_variant){CK_UNIT_FATBIN};
    if (!ck_peek(&entry, sizeof entry, whole, 0) || entry.header_size < sizeof entry ||
        !take_body(&variant->payload, rest, entry.header_size, entry.payload_size))
        return damaged();
    if (entry.kind != KIND_PTX && entry.kind != KIND_CUBIN && entry.kind != KIND_LTO_IR)
        return CUKILN_OK;
    if (entry.sm > CK_HIGHEST_SM)
        return damaged();

    variant->fatbin_entry = (ck_str){whole.data, whole.size - rest->size};
    variant->arch = (ck_arch){(int)entry.sm, .ptx = entry.kind != KIND_CUBIN};
    if (entry.flags & (FLAG_SPECIFIC | FLAG_FAMILY))
        variant->arch.suffix = entry.flags & FLAG_SPECIFIC ? 'a' : 'f';
    if (entry.kind == KIND_PTX) {
        variant->kind = CK_UNIT_PTX;
        variant->toolkit = ck_ptx_toolkit(entry.major, entry.minor);
        if (!read_ptxas_flags(&variant->ptxas_flags, (ck_str){whole.data, entry.header_size},
                              entry.options_offset))
            variant->ptxas_flags = ck_str_of("(flags that can't be read)");
    } else if (entry.kind == KIND_CUBIN) {
        variant->kind = CK_UNIT_CUBIN;
        variant->toolkit = ck_cubin_abi_toolkit(entry.minor, variant->arch.sm);
    } else {
        variant->kind = CK_UNIT_LTO_IR;
    }
    if (entry.flags & (FLAG_LZ4 | FLAG_ZSTD)) {
        variant->compression = entry.flags & FLAG_ZSTD ? CK_COMPRESSED_ZSTD : CK_COMPRESSED_LZ4;
        (void)ck_peek(&variant->unpacked_size, sizeof(uint64_t), whole, AT_UNPACKED_SIZE);
        (void)ck_slice(&variant->payload, variant->payload, 0, entry.compressed_size);
    }
    return CUKILN_OK;
}

cukiln_status ck_fatbin_read(ck_fatbin *fatbin, ck_str *rest)
{
    ck_str entries;
    ck_variant variant;
    int toolkit = 0;

    fatbin->count = 0;
    fatbin->bytes = *rest;
    CK_TRY(take_fatbin(&entries, rest));
    fatbin->bytes.size = (size_t)(entries.data - fatbin->bytes.data) + entries.size;
    while (entries.size) {
        CK_TRY(take_entry(&variant, &entries));
        if (variant.kind != CK_UNIT_PTX && variant.kind != CK_UNIT_CUBIN)
            continue; /* it is not for the driver to load */
        toolkit = variant.toolkit > toolkit ? variant.toolkit : toolkit;
        CK_TRY(ck_fatbin_add(
            fatbin, (ck_binary_code){variant.arch, variant.arch.ptx ? variant.toolkit : 0}));
    }
    /* One compiler made them all, so what any entry shows of it holds for each cubin. */
    for (size_t i = 0; toolkit && i < fatbin->count; i++)
        if (!fatbin->codes[i].arch.ptx)
            fatbin->codes[i].min_driver = ck_arch_min_driver(fatbin->codes[i].arch, toolkit);
    return CUKILN_OK;
}

cukiln_status ck_fatbin_variants(ck_variant **variants, size_t *count, ck_arena *arena,
                                 ck_str bytes)
{
    ck_str entries;
    ck_variant variant;
    int toolkit = 0;

    CK_TRY(take_fatbin(&entries, &bytes));
    if (bytes.size)
        return ck_fail(CUKILN_ERROR_CORRUPT, "more follows the end of its fatbin");
    while (entries.size) {
        CK_TRY(take_entry(&variant, &entries));
        toolkit = variant.toolkit > toolkit ? variant.toolkit : toolkit;
        if (variant.kind != CK_UNIT_FATBIN)
            CK_TRY(CK_APPEND(arena, *variants, *count, variant));
    }
    for (size_t i = 0; i < *count; i++)
        if ((*variants)[i].kind != CK_UNIT_PTX)
            (*variants)[i].toolkit = toolkit;
    return *count ? CUKILN_OK : ck_fail(CUKILN_ERROR_CORRUPT, "its fatbin holds no GPU code");
}

cukiln_status ck_fatbin_of_variant(ck_str *fatbin, ck_arena *arena, const ck_variant *variant)
{
    ck_str entry = variant->fatbin_entry;
    const fatbin_header header = {fatbin_magic, 1, sizeof header, entry.size};
    char *bytes = ck_arena_alloc(arena, sizeof header + entry.size + 1, 1);

    if (!bytes)
        return ck_no_memory();
    memcpy(bytes, &header, sizeof header);
    memcpy(bytes + sizeof header, entry.data, entry.size);
    *fatbin = (ck_str){bytes, sizeof header + entry.size};
    return CUKILN_OK;
}
