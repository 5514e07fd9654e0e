#include "target/elf_image.h"

#include "input/file.h"

bool elf_image_map(struct elf_image *image, int fd)
{
    /* Reading comes first, since a regular file in /sys can map a device. */
    char magic[SELFMAG];
    if (file_read_at(fd, 0, magic, SELFMAG) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) == 0)
        image->bytes = file_map(fd);
    if (!elf_file_parse(image->bytes, &image->elf))
        elf_image_unmap(image);
    return image->bytes.data;
}

void elf_image_unmap(struct elf_image *image)
{
    elf_file_free(&image->elf);
    file_unmap(image->bytes);
    *image = (struct elf_image){.sought = image->sought};
}

const struct elf_section *elf_image_section(const struct elf_image *image, const char *name)
{
    return image ? elf_file_section(&image->elf, name) : NULL;
}

bool elf_image_has_build_id(const struct elf_image *image, struct span wanted)
{
    const struct elf_section *section = elf_image_section(image, ".note.gnu.build-id");
    struct span id =
        section ? elf_notes_build_id(section->bytes, section->alignment) : (struct span){NULL, 0};
    VEC_EACH (segment, &image->elf.segments)
        if (!id.size && segment->type == PT_NOTE)
            id = elf_notes_build_id(span_slice(image->bytes, segment->offset, segment->file_size),
                                    segment->alignment);
    return id.size && id.size == wanted.size && memcmp(id.data, wanted.data, id.size) == 0;
}
