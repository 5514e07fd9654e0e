#include "native/unpack.h"

#include <archive.h>
#include <libdeflate.h>
#include <sys/mman.h>
#include <zstd.h>

#define MAX_UNPACKED (4 * GIB)
#define ALWAYS_ALLOWED (4 * MIB)

enum {
    MAX_GROWTH = 32, /* Of a part, against the size of its whole file. Real ones stay under 5. */
    COMPRESSED_BY_ZSTD = 2,
    GNU_SIZE_OFFSET = sizeof "ZLIB" - 1,
    GNU_HEADER_SIZE = GNU_SIZE_OFFSET + 8,
    XZ_STEP = 64 * KIB,
    HUGE_PAGE = 2 * MIB,
};

static bool is_allowed(struct library *library, const struct elf_image *image,
                       const struct elf_section *section, uint64_t size)
{
    if (size <= ALWAYS_ALLOWED + MAX_GROWTH * (uint64_t)image->bytes.size &&
        size < MAX_UNPACKED - library->native->unpacked_size)
        return true;
    library_note(library, "%s is past the limit on unpacking", section->name);
    return false;
}

/* Takes the bytes. */
static struct span keep(struct library *library, uint8_t *bytes, size_t size)
{
    VEC_PUSH(&library->native->unpacked, bytes);
    return (struct span){bytes, size};
}

const struct elf_section *unpack_find_dwarf(const struct elf_image *image, const char *ending)
{
    AUTO_FREE char *plain = xasprintf(".debug_%s", ending);
    AUTO_FREE char *packed = xasprintf(".zdebug_%s", ending);
    const struct elf_section *section = elf_image_section(image, plain);
    return section ? section : elf_image_section(image, packed);
}

static bool decompress(uint64_t method, struct span packed, uint8_t *out, size_t size)
{
    /* libjvm's are hundreds of megabytes, and small pages would be a quarter of the work. */
    const size_t skipped = -(uintptr_t)out % HUGE_PAGE;
    if (size > skipped + HUGE_PAGE)
        madvise(out + skipped, align_down(size - skipped, HUGE_PAGE), MADV_HUGEPAGE);
    if (method == COMPRESSED_BY_ZSTD)
        return ZSTD_decompress(out, size, packed.data, packed.size) == size;
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    const bool done = inflater && method == ELFCOMPRESS_ZLIB && packed.data &&
                      libdeflate_zlib_decompress(inflater, packed.data, packed.size, out, size,
                                                 NULL) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(inflater);
    return done;
}

struct span unpack_dwarf(struct library *library, const struct elf_image *image, const char *ending)
{
    const struct elf_section *section = unpack_find_dwarf(image, ending);
    if (!section)
        return (struct span){NULL, 0};
    const bool is_gnu = starts_with(section->name, ".z"), wide = image->elf.header.wide;
    const struct span bytes = section->bytes;
    if (!is_gnu && !(section->flags & SHF_COMPRESSED))
        return bytes;
    const size_t header_size = is_gnu ? GNU_HEADER_SIZE : ELF_SIZE(wide, Chdr);
    const uint64_t size = is_gnu ? __builtin_bswap64(span_uint(bytes, GNU_SIZE_OFFSET, 8))
                                 : ELF_GET(bytes, wide, Chdr, ch_size);
    if (!is_allowed(library, image, section, size))
        return (struct span){NULL, 0};
    library->native->unpacked_size += size;
    uint8_t *plain = xmalloc(size + 1);
    plain[size] = '\0'; /* elfutils 0.188 takes the end of .debug_str for a string. */
    if (decompress(is_gnu ? ELFCOMPRESS_ZLIB : ELF_GET(bytes, wide, Chdr, ch_type),
                   span_slice(bytes, header_size, bytes.size - header_size), plain, size))
        return keep(library, plain, size);
    free(plain);
    library_note(library, "%s is damaged", section->name);
    return (struct span){NULL, 0};
}

struct span unpack_embedded(struct library *library, const struct elf_image *image)
{
    const struct elf_section *section = elf_image_section(image, ".gnu_debugdata");
    if (!section)
        return (struct span){NULL, 0};
    struct archive *archive = archive_read_new();
    struct archive_entry *entry;
    byte_buffer bytes = {0};
    /* Merely supported, it would be stacked as often as the bytes ask, with no limit between. */
    archive_read_append_filter(archive, ARCHIVE_FILTER_XZ);
    archive_read_support_format_raw(archive);
    bool more =
        archive_read_open_memory(archive, section->bytes.data, section->bytes.size) == ARCHIVE_OK &&
        archive_read_next_header(archive, &entry) == ARCHIVE_OK;
    while (more && is_allowed(library, image, section, bytes.count + XZ_STEP)) {
        VEC_RESERVE(&bytes, bytes.count + XZ_STEP);
        const ssize_t size = archive_read_data(archive, bytes.items + bytes.count, XZ_STEP);
        more = size > 0;
        bytes.count += more ? (size_t)size : 0;
    }
    archive_read_free(archive);
    library->native->unpacked_size += bytes.count;
    return keep(library, bytes.items, bytes.count);
}
