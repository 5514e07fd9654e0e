#include "native/compressed.h"

#include <archive.h>
#include <libdeflate.h>
#include <sys/mman.h>
#include <zstd.h>

enum {
    COMPRESSED_BY_ZSTD = 2, /* ELFCOMPRESS_ZSTD, which older headers lack. */
    GNU_SIZE_OFFSET = sizeof "ZLIB" - 1,
    GNU_HEADER_SIZE = GNU_SIZE_OFFSET + 8,
    XZ_STEP = 64 * KIB,
    XZ_GROWTH = 4, /* A byte is in the dictionary too, and in a buffer that grows by doubling. */
    HUGE_PAGE = 2 * MIB,
};

const struct elf_section *compressed_find_section(const struct elf_image *image, const char *name)
{
    AUTO_FREE char *packed = xasprintf(".z%s", name + 1);
    const struct elf_section *section = elf_image_section(image, name);
    return section ? section : elf_image_section(image, packed);
}

struct packing compressed_inspect(const struct elf_image *image, const struct elf_section *section)
{
    const bool is_gnu = starts_with(section->name, ".zdebug");
    if (!is_gnu && !(section->flags & SHF_COMPRESSED))
        return (struct packing){.bytes = section->bytes, .size = section->bytes.size};
    /* Elf32_Chdr and Elf64_Chdr are three words: the type, the size and the alignment. */
    const size_t word = image->elf.header.wide ? 8 : 4;
    const size_t header_size = is_gnu ? GNU_HEADER_SIZE : 3 * word;
    const struct span bytes = section->bytes;
    return (struct packing){.is_compressed = true,
                            .method = is_gnu ? ELFCOMPRESS_ZLIB : (uint32_t)span_uint(bytes, 0, 4),
                            .bytes = span_slice(bytes, header_size, bytes.size - header_size),
                            .size = is_gnu ? __builtin_bswap64(span_uint(bytes, GNU_SIZE_OFFSET, 8))
                                           : span_uint(bytes, word, word)};
}

bool compressed_unpack(const struct packing *packing, uint8_t *out)
{
    const struct span packed = packing->bytes;
    const size_t size = packing->size;
    if (!packed.data)
        return false;
    /* libjvm's are hundreds of megabytes, and small pages would be a quarter of the work. */
    const size_t skipped = -(uintptr_t)out % HUGE_PAGE;
    if (size > skipped + HUGE_PAGE)
        madvise(out + skipped, align_down(size - skipped, HUGE_PAGE), MADV_HUGEPAGE);
    if (!packing->is_compressed)
        return memcpy(out, packed.data, size);
    if (packing->method == COMPRESSED_BY_ZSTD)
        return ZSTD_decompress(out, size, packed.data, packed.size) == size;
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    const bool done = inflater && packing->method == ELFCOMPRESS_ZLIB &&
                      libdeflate_zlib_decompress(inflater, packed.data, packed.size, out, size,
                                                 NULL) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(inflater);
    return done;
}

struct span compressed_contents(struct native_module *module, const struct elf_image *image,
                                const struct elf_section *section)
{
    const struct packing packing = compressed_inspect(image, section);
    if (!packing.is_compressed)
        return packing.bytes;
    if (!native_module_reserve(module, section->name, packing.size))
        return (struct span){NULL, 0};
    uint8_t *plain = xmalloc(packing.size);
    VEC_PUSH(&module->native->unpacked, plain);
    if (compressed_unpack(&packing, plain))
        return (struct span){plain, packing.size};
    native_module_note(module, "%s is damaged", section->name);
    return (struct span){NULL, 0};
}

const struct elf_image *compressed_mini_debug_file(struct native_module *module)
{
    const struct elf_section *section =
        elf_image_section(native_module_best_image(module), ".gnu_debugdata");
    if (!section)
        return NULL;
    struct archive *archive = archive_read_new();
    struct archive_entry *entry;
    byte_buffer bytes = {0};
    /* Merely supported, it would be stacked as often as the bytes ask, with no limit between. */
    archive_read_append_filter(archive, ARCHIVE_FILTER_XZ);
    archive_read_support_format_raw(archive);
    bool more =
        archive_read_open_memory(archive, section->bytes.data, section->bytes.size) == ARCHIVE_OK &&
        archive_read_next_header(archive, &entry) == ARCHIVE_OK;
    while (more && native_module_reserve(module, section->name, (uint64_t)XZ_GROWTH * XZ_STEP)) {
        VEC_RESERVE(&bytes, bytes.count + XZ_STEP);
        const ssize_t size = archive_read_data(archive, bytes.items + bytes.count, XZ_STEP);
        more = size > 0;
        bytes.count += more ? (size_t)size : 0;
    }
    archive_read_free(archive);
    VEC_PUSH(&module->native->unpacked, bytes.items);
    struct elf_image *file = &module->mini_debug;
    file->bytes = (struct span){bytes.items, bytes.count};
    return elf_file_parse(file->bytes, &file->elf) ? file : NULL;
}

uint64_t compressed_estimate_size(const struct elf_image *image)
{
    enum { SAMPLES = 64, SAMPLE_SIZE = 16 * KIB, SAMPLED = SAMPLES * SAMPLE_SIZE };
    const size_t size = image->bytes.size;
    if (size < SAMPLED)
        return 0;
    const size_t room = ZSTD_compressBound(SAMPLED);
    AUTO_FREE uint8_t *samples = xmalloc(SAMPLED + room);
    for (size_t i = 0; i < SAMPLES; i++)
        memcpy(samples + i * SAMPLE_SIZE, image->bytes.data + i * (size / SAMPLES), SAMPLE_SIZE);
    const size_t packed = ZSTD_compress(samples + SAMPLED, room, samples, SAMPLED, 1);
    return ZSTD_isError(packed) ? 0 : size / SAMPLED * (uint64_t)packed;
}
