#include "capture/copier.h"

#include "base/workers.h"

/* A batch stays in the CPU's cache from its reading to its digests. */
enum { BATCH_SIZE = 256 * 1024, MAX_PIECES = 64 };

/* A part of a run that lies in one slot. */
struct piece {
    struct run run;
    const struct slot *slot;
    uint8_t *bytes;
    size_t copied;
};

struct batch {
    struct piece pieces[MAX_PIECES];
    size_t count;
};

struct job {
    const struct copier *copier;
    const run_list *runs;
    struct pass *pass;
    uint64_t total;

    pthread_mutex_t lock; /* For all below, and the pass's results. */
    size_t next_run;
    uint64_t run_position, taken;
};

void copier_init(struct copier *copier, const struct proc *proc, const struct layout *layout,
                 struct sink *sink, unsigned workers)
{
    *copier = (struct copier){.proc = proc, .layout = layout, .sink = sink, .workers = workers};
    digester_init(&copier->digester, proc->page_size);
    copier->buffers = aligned_alloc(proc->page_size, (size_t)workers * BATCH_SIZE);
    if (!copier->buffers)
        xmalloc_failed((size_t)workers * BATCH_SIZE);
}

void copier_free(struct copier *copier)
{
    free(copier->buffers);
}

static struct run run_from(struct run run, uint64_t position)
{
    run.key += position;
    run.file_offset += position;
    run.size -= position;
    return run;
}

/* Returns how much of the job was taken, this batch included. */
static uint64_t take_batch(struct job *job, uint8_t *buffer, struct batch *batch)
{
    size_t used = 0;
    batch->count = 0;
    pthread_mutex_lock(&job->lock);
    while (job->next_run < job->runs->count && used < BATCH_SIZE && batch->count < MAX_PIECES) {
        const struct run *whole = &job->runs->items[job->next_run];
        struct run run = run_from(*whole, job->run_position);
        const struct slot *slot = layout_slot(job->copier->layout, run.key);
        run.size = MIN(MIN(run.size, BATCH_SIZE - used), slot->key + slot->size - run.key);
        batch->pieces[batch->count++] = (struct piece){run, slot, buffer + used, 0};
        used += run.size;
        job->run_position += run.size;
        if (job->run_position == whole->size) {
            job->next_run++;
            job->run_position = 0;
        }
    }
    const uint64_t taken = job->taken += used;
    pthread_mutex_unlock(&job->lock);
    return taken;
}

static size_t read_alone(const struct proc *proc, struct run run, uint8_t *out)
{
    if (run.source == FROM_MEMORY || run.source == FROM_FORKED_MEMORY)
        return proc_read(proc, run.key, out, run.size);
    const ssize_t got =
        run.source == FROM_FILE ? pread(run.fd, out, run.size, (off_t)run.file_offset) : 0;
    if (got < 0)
        return 0;
    memset(out + got, 0, run.size - (size_t)got); /* A file's last page is padded. */
    return run.size;
}

static void read_batch(const struct proc *proc, struct batch *batch)
{
    struct proc_piece reads[MAX_PIECES];
    size_t count = 0;
    for (const struct piece *piece = batch->pieces; piece < batch->pieces + batch->count; piece++)
        if (piece->run.source == FROM_MEMORY)
            reads[count++] = (struct proc_piece){piece->run.key, piece->bytes, piece->run.size, 0};
    proc_read_pieces(proc, reads, count);
    count = 0;
    for (struct piece *piece = batch->pieces; piece < batch->pieces + batch->count; piece++)
        piece->copied = piece->run.source == FROM_MEMORY
                            ? reads[count++].copied
                            : read_alone(proc, piece->run, piece->bytes);
}

static void note_failure(struct job *job, uint64_t key, uint64_t size)
{
    pthread_mutex_lock(&job->lock);
    ranges_add(&job->pass->failed, key, key + size);
    pthread_mutex_unlock(&job->lock);
}

static void write_change(struct job *job, const struct piece *piece, size_t start, size_t end)
{
    if (start == end)
        return;
    struct pass *pass = job->pass;
    const struct span bytes = {piece->bytes + start, end - start};
    const uint64_t offset = piece->slot->file_offset + (piece->run.key - piece->slot->key) + start;
    __atomic_add_fetch(&pass->changed, bytes.size, __ATOMIC_RELAXED);
    if (!pass->dry && !(pass->patches && patches_add(pass->patches, bytes, offset)))
        sink_write_at(job->copier->sink, bytes, offset);
}

static void write_changes(struct job *job, const struct piece *piece, size_t size)
{
    const struct digester *digester = &job->copier->digester;
    const size_t page = digester->page_size;
    uint64_t *known = piece->slot->digests + (piece->run.key - piece->slot->key) / page;
    size_t change_start = 0;
    for (size_t at = 0; at < size; at += page, known++) {
        const uint64_t digest = digest_page(digester, piece->bytes + at);
        if (digest == *known) {
            write_change(job, piece, change_start, at);
            change_start = at + page;
        } else if (!job->pass->dry) {
            *known = digest;
        }
    }
    write_change(job, piece, change_start, size);
}

static bool pause_holds(const struct job *job)
{
    return !job->pass->freeze || freeze_holds(job->pass->freeze);
}

/* A page that cannot be read costs only itself. */
static void finish_piece(struct job *job, struct piece piece)
{
    const size_t page = job->copier->digester.page_size;
    while (pause_holds(job)) {
        const size_t good = align_down(piece.copied, page);
        write_changes(job, &piece, good);
        if (good == piece.run.size)
            return;
        note_failure(job, piece.run.key + good, page);
        piece.run = run_from(piece.run, good + page);
        piece.copied = read_alone(job->copier->proc, piece.run, piece.bytes);
    }
    note_failure(job, piece.run.key, piece.run.size);
}

static void work(void *context, unsigned index)
{
    struct job *job = context;
    const struct copier *copier = job->copier;
    while (pause_holds(job) && !copier->sink->failure) {
        struct batch batch;
        const uint64_t taken = take_batch(job, copier->buffers + index * BATCH_SIZE, &batch);
        if (!batch.count)
            return;
        read_batch(copier->proc, &batch);
        for (size_t i = 0; i < batch.count; i++)
            finish_piece(job, batch.pieces[i]);
        if (index == 0)
            progress_show(job->pass->progress, "copying", taken, job->total);
    }
}

void copier_run(const struct copier *copier, const run_list *runs, struct pass *pass)
{
    struct job job = {copier, runs, pass, .lock = PTHREAD_MUTEX_INITIALIZER};
    VEC_EACH (run, runs)
        job.total += run->size;
    workers_run((unsigned)MIN(copier->workers, job.total / BATCH_SIZE), work, &job);
    for (; job.next_run < runs->count; job.next_run++, job.run_position = 0) {
        const struct run rest = run_from(runs->items[job.next_run], job.run_position);
        ranges_add(&pass->failed, rest.key, rest.key + rest.size);
    }
    ranges_normalize(&pass->failed);
}
