#include "native/dwarf_sections.h"

#include <gelf.h>
#include <zstd.h>

#define MAX_UNPACKED_SECTION (4 * GIB)

enum { COMPRESSED_BY_ZSTD = 2, MAX_RATIO = 1024 };

static bool is_unused(const char *name)
{
    return starts_with(name, ".debug_loc") || starts_with(name, ".debug_mac") ||
           strcmp(name, ".debug_aranges") == 0;
}

static bool unpack_zstd(Elf_Scn *section, struct span bytes, bool wide, struct arena *arena)
{
    const size_t header_size = ELF_SIZE(wide, Chdr);
    const uint64_t size = ELF_GET(bytes, wide, Chdr, ch_size);
    Elf_Data *views[] = {elf_getdata(section, NULL), elf_rawdata(section, NULL)};
    if (ELF_GET(bytes, wide, Chdr, ch_type) != COMPRESSED_BY_ZSTD || bytes.size < header_size ||
        size > MIN(MAX_UNPACKED_SECTION, bytes.size * MAX_RATIO) || !views[0] || !views[1])
        return false;
    void *plain = arena_alloc(arena, size);
    if (ZSTD_decompress(plain, size, bytes.data + header_size, bytes.size - header_size) != size)
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(views); i++) {
        views[i]->d_buf = plain;
        views[i]->d_size = size;
        views[i]->d_type = ELF_T_BYTE;
    }
    return true;
}

void dwarf_sections_prepare(const struct opened_elf *file, struct arena *arena)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        GElf_Shdr header;
        size_t names;
        if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_COMPRESSED) ||
            elf_getshdrstrndx(file->elf, &names) != 0)
            continue;
        const char *name = elf_strptr(file->elf, names, header.sh_name);
        if (!name || is_unused(name))
            header.sh_type = SHT_NOBITS;
        else if (unpack_zstd(section, span_slice(file->bytes, header.sh_offset, header.sh_size),
                             gelf_getclass(file->elf) == ELFCLASS64, arena))
            header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
        else
            continue;
        gelf_update_shdr(section, &header);
    }
}
