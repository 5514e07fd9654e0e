#include "capture/write/describe.h"

#include "capture/write/make_sidecar.h"

uint64_t sidecar_guess_size(const struct target *target)
{
    uint64_t size = 0;
    VEC_EACH (module, &target->modules)
        size += module->end - module->start;
    return size / 3; /* Symbols and unwind data, in a typical library. */
}

void sidecar_of_target(const struct target *target, const struct vm_tables *tables,
                       struct capture_id id, const range_set *kept, byte_buffer *out)
{
    struct sidecar_request request = {.id = id, .kept = kept, .kept_memory = &target->memory};
    byte_buffer text = {0};
    if (tables && !vm_tables_problem(tables)) {
        vm_tables_save(tables, &text);
        request.jvm_tables = (struct span){text.items, text.count};
        request.jvm_name = vm_tables_vm_name(tables);
        request.jvm_version = vm_tables_version(tables);
    }
    target_make_sidecar(target, &request, out);
    VEC_FREE(&text);
}
