/* A library, as the file and as the memory of a running process: its headers, symbols, unwind
 * tables, DWARF and code. */
#include "fuzz.h"
#include "process/module_list.h"

#include <elf.h>

enum { LOAD_ADDRESS = 0x100000, FIRST_PC = 0x1100, PC_STEP = 13, THREADS = 4, STACK = 0x3000 };

static size_t read_memory(void *source, uint64_t address, void *out, size_t size)
{
    const struct span *file = source;
    const uint64_t offset = address - LOAD_ADDRESS;
    if (offset >= file->size)
        return 0;
    size = MIN(size, file->size - offset);
    memcpy(out, file->data + offset, size);
    return size;
}

static int open_mapped(void *context, const struct mapping *mapping)
{
    (void)mapping;
    const struct span *file = context;
    return fuzz_file(file->data, file->size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct span file = {data, size};
    struct target *target = xcalloc(1, sizeof *target);
    const struct arch *arch =
        arch_find((uint16_t)span_uint(file, offsetof(Elf32_Ehdr, e_machine), 2),
                  (uint8_t)span_uint(file, EI_CLASS, 1));
    target->arch = arch = arch ? arch : arch_find(EM_X86_64, ELFCLASS64);
    target->page_size = 4096;
    target->memory = (struct memory){read_memory, &file, target->arch->word_size};
    VEC_PUSH(&target->mappings, (struct mapping){.start = LOAD_ADDRESS,
                                                 .end = LOAD_ADDRESS + size + 1,
                                                 .path = "/library.so",
                                                 .executable = true});
    for (int32_t i = 0; i < THREADS; i++) {
        struct thread thread = {.tid = i + 1,
                                .registers.pc = LOAD_ADDRESS + FIRST_PC + i * PC_STEP};
        registers_set(&thread.registers, arch->sp, LOAD_ADDRESS + STACK);
        registers_set(&thread.registers, arch->fp, LOAD_ADDRESS + STACK + 16 * i);
        VEC_PUSH(&target->threads, thread);
    }
    modules_discover(target, &(struct module_sources){.memory = target->memory,
                                                      .open_mapped = open_mapped,
                                                      .context = &file});
    fuzz_report(target, NULL, FORMAT_TEXT, true);
    fuzz_use_target(target);
    return 0;
}
