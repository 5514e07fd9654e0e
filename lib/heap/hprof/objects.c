#include "heap/hprof/objects.h"

/* A part is that many words of the bitmap: 1 MiB of a heap whose objects are aligned to 8. */
enum { PART_WORDS = 2048, PIECE_ELEMENTS = HPROF_BLOCK_SIZE / 8, PREFETCH_DISTANCE = 1024 };

struct sweep {
    const struct live_heap *heap;
    size_t word, end; /* In the bitmap. */
    uint64_t bits;    /* What is left of the word before `word`. */
};

struct job {
    const struct hprof_classes *classes;
    struct hprof_stream *stream;
    address_list parts;
    _Atomic size_t next_part;
    _Atomic uint64_t objects, cut_arrays;
};

/* The first word of each part that has an object. With ZGC most of the bitmap is for no memory. */
static void list_parts(const struct live_heap *heap, address_list *parts)
{
    const struct direct_memory *memory = &heap->model->memory;
    const unsigned shift = heap->model->alignment_shift + 6;
    size_t word = 0;
    VEC_EACH (extent, &memory->extents) {
        if (extent->end <= memory->span.start || extent->start >= memory->span.end)
            continue;
        const uint64_t last =
            (MIN(extent->end, memory->span.end) - 1 - memory->span.start) >> shift;
        word = MAX(word, (MAX(extent->start, memory->span.start) - memory->span.start) >> shift);
        for (; word <= last; word += heap->marking.live[word] ? PART_WORDS : 1)
            if (heap->marking.live[word])
                VEC_PUSH(parts, word);
    }
}

static struct sweep sweep_of(const struct live_heap *heap, size_t word)
{
    return (struct sweep){heap, word, MIN(word + PART_WORDS, heap->marking.bitmap_words), 0};
}

/* The next object of the part, and its id. False after the last. */
static inline bool sweep_next(struct sweep *sweep, uint64_t *id, struct object *out)
{
    const struct object_model *model = sweep->heap->model;
    const struct marking *marking = &sweep->heap->marking;
    do {
        while (!sweep->bits) {
            if (sweep->word == sweep->end)
                return false;
            sweep->bits = marking->live[sweep->word++];
        }
        const uint64_t place = (sweep->word - 1) * 64 + (uint64_t)__builtin_ctzll(sweep->bits);
        sweep->bits &= sweep->bits - 1;
        *id = model->memory.span.start + (place << model->alignment_shift);
    } while (!object_read(model, marking->old_copies.count ? marking_copy_read(marking, *id) : *id,
                          out));
    __builtin_prefetch((const void *)((uintptr_t)out->bytes + PREFETCH_DISTANCE));
    return true;
}

void hprof_find_objects(const struct live_heap *heap, const bool *wanted, address_list *out)
{
    AUTO_VEC address_list parts = {0};
    list_parts(heap, &parts);
    struct object object;
    uint64_t id;
    VEC_EACH (part, &parts)
        for (struct sweep sweep = sweep_of(heap, *part); sweep_next(&sweep, &id, &object);)
            if (wanted[object.shape->index])
                VEC_PUSH(out, object.address);
}

static inline uint8_t *begin_object(struct records *out, size_t size, enum hprof_subtag tag,
                                    uint64_t id, size_t id_size)
{
    uint8_t *at = big_endian_store(records_take(out, 1 + id_size + 4 + size), tag, 1);
    return big_endian_store(big_endian_store(at, id, id_size), HPROF_EMPTY_TRACE, 4);
}

static void write_instance(const struct hprof_classes *classes, const struct hprof_class *class,
                           uint64_t id, const struct object *object, struct records *out)
{
    const struct object_model *model = classes->heap->model;
    const size_t id_size = classes->id_size;
    records_make_room(out);
    uint8_t *at =
        begin_object(out, id_size + 4 + class->values_size, HPROF_GC_INSTANCE_DUMP, id, id_size);
    at = big_endian_store(big_endian_store(at, class->id, id_size), class->values_size, 4);
    VEC_EACH (field, &class->fields)
        at = big_endian_store(at, hprof_field_value(model, object, field), field->size);
}

static void swap_bytes(uint8_t *bytes, size_t count, unsigned shift)
{
#define SWAP_EACH(bits)                                                                            \
    for (size_t i = 0; i < count; i++) {                                                           \
        uint##bits##_t element;                                                                    \
        memcpy(&element, bytes + i * sizeof element, sizeof element);                              \
        element = __builtin_bswap##bits(element);                                                  \
        memcpy(bytes + i * sizeof element, &element, sizeof element);                              \
    }
    if (shift == 1)
        SWAP_EACH(16)
    else if (shift == 2)
        SWAP_EACH(32)
    else if (shift == 3)
        SWAP_EACH(64)
}

static void write_elements(const struct hprof_classes *classes, const struct object *array,
                           uint32_t first, uint32_t count, struct records *out)
{
    const struct object_model *model = classes->heap->model;
    const struct shape *shape = array->shape;
    if (shape->kind == SHAPE_OBJECT_ARRAY) {
        uint8_t *at = records_take(out, count * classes->id_size);
        for (uint32_t i = first; i < first + count; i++)
            at = big_endian_store(at, object_identity(model, object_slot(model, array, i)),
                                  classes->id_size);
        return;
    }
    const uint64_t offset = shape->size + ((uint64_t)first << shape->element_shift);
    const size_t size = (size_t)count << shape->element_shift;
    uint8_t *at = records_take(out, size);
    if (array->bytes)
        memcpy(at, array->bytes + offset, size);
    else if (!direct_memory_read(&model->memory, array->address + offset, at, size))
        memset(at, 0, size);
    swap_bytes(at, count, shape->element_shift);
}

/* A long array has a segment of its own, and goes out piece by piece. */
static void write_array(struct job *job, const struct hprof_class *class, uint64_t id,
                        const struct object *array, struct records *out)
{
    const size_t id_size = job->classes->id_size;
    const bool of_objects = array->shape->kind == SHAPE_OBJECT_ARRAY;
    const size_t type_size = of_objects ? id_size : 1, head = 1 + id_size + 8 + type_size;
    const uint64_t element = of_objects ? id_size : 1U << array->shape->element_shift;
    uint32_t length = array->length;
    const bool is_long = length > PIECE_ELEMENTS;
    if (is_long) {
        length = (uint32_t)MIN(length, (UINT32_MAX - head) / element);
        job->cut_arrays += length < array->length;
        records_begin(out, HPROF_HEAP_DUMP_SEGMENT, head + length * element);
    } else {
        records_make_room(out);
    }
    uint8_t *at =
        begin_object(out, 4 + type_size,
                     of_objects ? HPROF_GC_OBJ_ARRAY_DUMP : HPROF_GC_PRIM_ARRAY_DUMP, id, id_size);
    big_endian_store(big_endian_store(at, length, 4), of_objects ? class->id : class->element_type,
                     type_size);
    for (uint32_t done = 0; done < length && !job->stream->sink.failure; done += PIECE_ELEMENTS) {
        write_elements(job->classes, array, done, MIN(length - done, PIECE_ELEMENTS), out);
        if (is_long && out->bytes.count >= 4 * HPROF_BLOCK_SIZE)
            records_flush(out);
    }
}

static void write_part(struct job *job, size_t word, struct records *out)
{
    const struct hprof_classes *classes = job->classes;
    struct object object;
    uint64_t id, count = 0;
    for (struct sweep sweep = sweep_of(classes->heap, word); sweep_next(&sweep, &id, &object);) {
        const struct hprof_class *class = &classes->by_shape[object.shape->index];
        const enum shape_kind kind = object.shape->kind;
        if (!class->id)
            continue;
        count++;
        if (kind == SHAPE_OBJECT_ARRAY || kind == SHAPE_PRIMITIVE_ARRAY)
            write_array(job, class, id, &object, out);
        else if (kind != SHAPE_MIRROR || !hprof_is_class(classes, id))
            write_instance(classes, class, id, &object, out);
        /* In a damaged heap objects can overlap, so that a part has no bound of its own. */
        if (out->bytes.count > 16 * HPROF_BLOCK_SIZE)
            records_flush(out);
    }
    job->objects += count;
}

static void write_parts(void *context, unsigned index)
{
    struct job *job = context;
    struct records out = {.stream = job->stream};
    while (!job->stream->sink.failure && (out.turn = job->next_part++) < job->parts.count) {
        write_part(job, job->parts.items[out.turn], &out);
        records_flush(&out);
        turns_pass(&job->stream->turns, out.turn + 1);
        if (index == 0)
            progress_show(job->classes->heap->work.progress, "writing", out.turn, job->parts.count);
    }
    records_free(&out);
}

struct hprof_count hprof_write_objects(const struct hprof_classes *classes,
                                       struct hprof_stream *stream)
{
    struct job job = {.classes = classes, .stream = stream};
    list_parts(classes->heap, &job.parts);
    workers_run(classes->heap->work.workers, write_parts, &job);
    VEC_FREE(&job.parts);
    return (struct hprof_count){job.objects, job.cut_arrays};
}
