#include "capture/full/copier.h"

#include "base/workers.h"

/* A batch is read with one system call, and stays in the CPU's caches until it is digested. */
enum { BATCH_SIZE = COPIER_WORKER_MEMORY, MAX_PIECES = 64 };
_Static_assert((size_t)BATCH_SIZE <= PACKED_FRAME_SIZE, "a patch is compressed as one frame");
/* Less work than this is not worth another thread. */
enum { SMALLEST_CLAIM = 256 * 1024 };
/* Workers that read side by side would contend for the lock of one page table. */
enum { CLAIM_SIZE = 4 * 1024 * 1024, CLAIMS_PER_WORKER = 16 };
/* A frame in which two claims meet is compressed twice. */
enum { PACKED_CLAIM_SIZE = 64 * PACKED_FRAME_SIZE };

/* A part of a run that lies in one slot. */
struct piece {
    struct run run;
    const struct slot *slot;
    uint8_t *bytes;
    size_t copied;
    unsigned worker;
};

struct batch {
    unsigned worker;
    uint8_t *buffer;
    struct piece pieces[MAX_PIECES];
    size_t count;
};

/* A stretch of the job's runs. */
struct claim {
    const struct run *run;
    uint64_t position; /* In that run. */
    uint64_t size;
};

struct job {
    const struct copier *copier;
    struct pass *pass;
    uint64_t total, claim_size;

    pthread_mutex_t lock; /* For all below, and the pass's results. */
    struct claim unclaimed;
};

void copier_init(struct copier *copier, const struct proc *proc, const struct layout *layout,
                 struct store *store)
{
    const unsigned workers = store->workers;
    *copier = (struct copier){.proc = proc, .layout = layout, .store = store};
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

/* The first bytes of a claim that is not empty: at most `limit`, and of one run. */
static struct run take_run(struct claim *claim, uint64_t limit)
{
    struct run run = run_from(*claim->run, claim->position);
    run.size = MIN(run.size, MIN(limit, claim->size));
    claim->size -= run.size;
    claim->position += run.size;
    if (claim->position == claim->run->size)
        *claim = (struct claim){claim->run + 1, 0, claim->size};
    return run;
}

/* `*taken` is how much of the job is claimed by now. */
static struct claim take_claim(struct job *job, uint64_t *taken)
{
    pthread_mutex_lock(&job->lock);
    struct claim claim = job->unclaimed;
    claim.size = MIN(claim.size, job->claim_size);
    for (uint64_t left = claim.size; left;)
        left -= take_run(&job->unclaimed, left).size;
    *taken = job->total - job->unclaimed.size;
    pthread_mutex_unlock(&job->lock);
    return claim;
}

static void take_batch(const struct layout *layout, struct claim *claim, struct batch *batch)
{
    batch->count = 0;
    for (size_t used = 0; claim->size && used < BATCH_SIZE && batch->count < MAX_PIECES;) {
        const uint64_t key = claim->run->key + claim->position;
        const struct slot *slot = layout_slot(layout, key);
        /* Pieces that are aligned in the file get large folios of the page cache. */
        const uint64_t aligned = BATCH_SIZE - (slot->file_offset + key - slot->key) % BATCH_SIZE;
        const uint64_t size =
            MIN(MIN(aligned, slot->key + slot->size - key), claim->run->size - claim->position);
        if (size > BATCH_SIZE - used)
            return;
        const struct run run = take_run(claim, size);
        batch->pieces[batch->count++] =
            (struct piece){run, slot, batch->buffer + used, 0, batch->worker};
        used += run.size;
    }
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
    if (!pass->dry)
        (pass->freeze ? store_patch : store_write)(job->copier->store, piece->worker, bytes,
                                                   offset);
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

static void abandon(struct job *job, struct claim claim)
{
    while (claim.size) {
        const struct run run = take_run(&claim, claim.size);
        note_failure(job, run.key, run.size);
    }
}

static void work(void *context, unsigned index)
{
    struct job *job = context;
    const struct copier *copier = job->copier;
    struct batch batch = {.worker = index, .buffer = copier->buffers + (size_t)index * BATCH_SIZE};
    struct claim claim = {0};
    uint64_t taken = 0;
    while (pause_holds(job) && !copier->store->sink->failure) {
        if (!claim.size)
            claim = take_claim(job, &taken);
        if (!claim.size)
            break;
        take_batch(copier->layout, &claim, &batch);
        read_batch(copier->proc, &batch);
        for (size_t i = 0; i < batch.count; i++)
            finish_piece(job, batch.pieces[i]);
        if (index == 0)
            progress_show(job->pass->progress, "copying", taken, job->total);
    }
    abandon(job, claim);
    store_flush(copier->store, index);
}

void copier_run(const struct copier *copier, const run_list *runs, struct pass *pass)
{
    struct store *store = copier->store;
    const uint64_t total = runs_size(runs), share = total / store->workers / CLAIMS_PER_WORKER;
    const bool writes = !pass->freeze && !pass->dry;
    if (writes)
        store_extend(store, copier->layout->end);
    struct job job = {.copier = copier,
                      .pass = pass,
                      .total = total,
                      .claim_size = MIN(align_up(share + 1, SMALLEST_CLAIM),
                                        writes && store->packed ? PACKED_CLAIM_SIZE : CLAIM_SIZE),
                      .lock = PTHREAD_MUTEX_INITIALIZER,
                      .unclaimed = {runs->items, 0, total}};
    workers_run((unsigned)MIN(store->workers, total / SMALLEST_CLAIM), work, &job);
    abandon(&job, job.unclaimed);
    ranges_normalize(&pass->failed);
}
