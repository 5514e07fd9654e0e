#include "heap/hprof/hprof.h"

#include "heap/hprof/objects.h"
#include "heap/hprof/threads.h"

#include <fnmatch.h>
#include <sys/stat.h>

bool hprof_create(struct hprof_file *file, const char *path, struct error *error)
{
    const bool is_stdout = strcmp(path, "-") == 0;
    *file = (struct hprof_file){.name = is_stdout ? "standard output" : path,
                                .gzip = fnmatch("*.gz", path, 0) == 0};
    if (is_stdout) {
        output_make_private(STDOUT_FILENO);
        return !isatty(STDOUT_FILENO) ||
               error_set(error, "a heap dump is not for a terminal; redirect it, or name a file");
    }
    struct stat old;
    if (stat(path, &old) == 0 && S_ISREG(old.st_mode) && old.st_size)
        return error_set(error, "%s exists, and would be lost; remove it, or choose another name",
                         path);
    return output_create(&file->output, path, error);
}

static void write_header(struct records *out, const struct target *target, size_t id_size)
{
    static const char MAGIC[] = "JAVA PROFILE 1.0.2";
    byte_buffer_append(&out->bytes, MAGIC, sizeof MAGIC);
    records_put(out, id_size, 4);
    records_put(out, (uint64_t)target->process.captured_at * 1000, 8);
}

/* Readers want each kind of record in one run, and in this order. */
static struct hprof_count write_records(struct live_heap *heap, struct hprof_stream *stream)
{
    struct records ends = {.stream = stream}, loads = ends, frames = ends, traces = ends,
                   dumps = ends;
    struct hprof_classes classes;
    write_header(&ends, heap->jvm->vm.target, heap->model->word);
    hprof_classes_open(&classes, heap, &loads, &dumps);
    hprof_write_threads(&classes, &frames, &traces, &dumps);
    struct records *const parts[] = {&ends, &classes.strings, &loads, &frames, &traces, &dumps};
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
        records_flush(parts[i]);
        records_free(parts[i]);
    }
    const struct hprof_count count = hprof_write_objects(&classes, stream);
    ends.turn = stream->turns.current;
    records_begin(&ends, HPROF_HEAP_DUMP_END, 0);
    records_flush(&ends);
    records_free(&ends);
    hprof_classes_close(&classes);
    return count;
}

static bool write_heap(struct hprof_file *file, struct live_heap *heap, struct heap_report *report,
                       struct error *error)
{
    if (report->in_full_collection)
        return error_set(error,
                         "the JVM was inside a full collection, which moves objects, so no heap "
                         "dump can be made; capture again with snapcore, which lets it end first");
    struct hprof_stream stream = {.gzip = file->gzip, .turns = TURNS_INITIALIZER};
    sink_init(&stream.sink, file->output.path ? file->output.fd : STDOUT_FILENO, file->name,
              heap->room.memory_left);
    const struct hprof_count count = write_records(heap, &stream);
    file->size = stream.written;
    if (count.cut_arrays)
        diagnostics_warn(&report->diagnostics,
                         "%" PRIu64 " arrays are cut short, since a record holds at most 4 GiB",
                         count.cut_arrays);
    if (count.objects < report->live.count)
        diagnostics_warn(&report->diagnostics,
                         "%" PRIu64 " objects are left out, since their classes are unreadable",
                         report->live.count - count.objects);
    report->diagnostics.incomplete |= count.cut_arrays || count.objects < report->live.count;
    return sink_check(&stream.sink, error) &&
           (!file->output.path || output_commit(&file->output, error));
}

bool hprof_write(struct hprof_file *file, const struct target *target,
                 const struct vm_tables *tables, struct heap_work work, uint64_t memory,
                 struct heap_report *report, struct error *error)
{
    struct live_heap heap;
    const bool ok = live_heap_open(&heap, target, tables, work, memory, report, error) &&
                    write_heap(file, &heap, report, error);
    live_heap_close(&heap, target, report);
    return ok;
}

void hprof_close(struct hprof_file *file)
{
    output_close(&file->output);
}
