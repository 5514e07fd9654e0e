#include "ptrace/lost_registers.h"

#include "instructions/lookahead.h"

#include <sys/syscall.h>

enum {
    MAX_FRAMES = 16,
    MAX_FUNCTION_SIZE = 16 * 1024,
    MAX_PROLOGUES = 4,
    MAX_FRAME_SIZE = 1024 * 1024,
    MAX_CALL_SIZE = 8,
    PUSH_RBP = 0x55,
    LANDING_PAD_SIZE = 4, /* endbr64, which may come before a prologue. */
    /* A prologue is followed on a made-up stack, with a mark in the frame pointer. */
    STACK_TOP = 0x40000000,
    MARK = 0x7a5c1000,
    BLOCK_SIZE = 4096,
    BLOCK_COUNT = 8,
};

/* Decoding makes many small reads. */
struct block_cache {
    const struct proc *proc;
    struct block {
        uint64_t address;
        size_t size;
        uint8_t bytes[BLOCK_SIZE];
    } blocks[BLOCK_COUNT];
};

struct search {
    const struct arch *arch;
    struct memory memory;
    struct registers frame; /* Its pc and sp. */
    bool saves_fp;
    uint64_t fp_offset; /* From sp to fp, by the prologue; UINT64_MAX if sp moves by a variable. */
};

static size_t read_cached(void *source, uint64_t address, void *out, size_t size)
{
    struct block_cache *cache = source;
    size_t done = 0;
    while (done < size) {
        const uint64_t start = align_down(address + done, BLOCK_SIZE), at = address + done - start;
        struct block *block = &cache->blocks[start / BLOCK_SIZE % BLOCK_COUNT];
        if (block->address != start) {
            block->address = start;
            block->size = proc_read(cache->proc, start, block->bytes, BLOCK_SIZE);
        }
        if (at >= block->size)
            break;
        const size_t part = MIN(size - done, block->size - at);
        memcpy((uint8_t *)out + done, block->bytes + at, part);
        done += part;
    }
    return done;
}

/* Whether a call ends at `pc`. Its target is 0 unless it is a direct one. */
static bool follows_call(const struct search *search, uint64_t pc, uint64_t *target)
{
    bool found = false;
    *target = 0;
    for (uint64_t size = 2; size <= MAX_CALL_SIZE && !*target; size++) {
        struct instruction call;
        instruction_read(search->arch, &search->memory, pc - size, &call);
        if (call.flow == FLOW_CALL && call.size == size) {
            found = true;
            *target = call.target;
        }
    }
    return found;
}

static bool accept_arrival(void *context, const struct lookahead_exit *exit)
{
    struct search *search = context;
    const struct registers *registers = &exit->registers;
    const uint64_t fp = registers->values[search->arch->fp];
    if (exit->flow != FLOW_NEXT || fp != (uint64_t)STACK_TOP - search->arch->word_size)
        return false;
    search->fp_offset = registers_has(registers, search->arch->sp)
                            ? fp - registers->values[search->arch->sp]
                            : UINT64_MAX;
    return true;
}

/* Whether the code at `start` sets up a frame pointer, and leads to the frame's pc. */
static bool is_prologue(struct search *search, uint64_t start)
{
    struct registers entry = {.pc = start};
    registers_set(&entry, search->arch->sp, STACK_TOP);
    registers_set(&entry, search->arch->fp, MARK);
    const struct lookahead lookahead = {.arch = search->arch,
                                        .memory = &search->memory,
                                        .code = {start, start + 2 * (uint64_t)MAX_FUNCTION_SIZE},
                                        .goal = search->frame.pc,
                                        .accept = accept_arrival,
                                        .context = search};
    return lookahead_search(&lookahead, &entry);
}

/* A frame's size is not in the code if it uses alloca, or a loop that probes the stack. Its slots
 * may hold dead frames, so there only a return from a call of this very function will do. */
static uint64_t locate_frame(const struct search *search, uint64_t start)
{
    const uint64_t word = search->arch->word_size, sp = search->frame.values[search->arch->sp];
    uint64_t pc, target;
    if (search->fp_offset < MAX_FRAME_SIZE &&
        memory_word(&search->memory, sp + search->fp_offset + word, &pc) &&
        follows_call(search, pc, &target))
        return sp + search->fp_offset;
    for (uint64_t fp = sp; fp - sp < MAX_FRAME_SIZE && memory_word(&search->memory, fp + word, &pc);
         fp += word)
        if (pc - start + INT32_MAX < UINT32_MAX && follows_call(search, pc, &target) &&
            start - target <= LANDING_PAD_SIZE)
            return fp;
    return 0;
}

static bool looks_like_prologue(const struct search *search, uint64_t start)
{
    enum { MOVE_REACH = 32 }; /* A compiler may put other instructions between the two. */
    static const char MOVE_SP_TO_FP[] = "\x89\xe5";
    uint8_t code[MOVE_REACH];
    return memory_read(&search->memory, start, code, sizeof code) && code[0] == PUSH_RBP &&
           memmem(code, sizeof code, MOVE_SP_TO_FP, sizeof MOVE_SP_TO_FP - 1);
}

/* The start of the frame's function, if that keeps a frame pointer; else 0. */
static uint64_t find_prologue(struct search *search)
{
    size_t tried = 0;
    for (uint64_t back = 1; back < MAX_FUNCTION_SIZE && tried < MAX_PROLOGUES; back++) {
        const uint64_t start = search->frame.pc - back;
        if (!looks_like_prologue(search, start))
            continue;
        if (is_prologue(search, start))
            return start;
        tried++;
    }
    return 0;
}

static bool accept_return(void *context, const struct lookahead_exit *exit)
{
    struct search *search = context;
    const struct arch *arch = search->arch;
    uint64_t target;
    if (exit->flow != FLOW_RETURN || !registers_has(&exit->registers, arch->sp) ||
        !follows_call(search, exit->target, &target))
        return false;
    search->saves_fp = registers_has(&exit->registers, arch->fp);
    search->frame = (struct registers){.pc = exit->target};
    registers_set(&search->frame, arch->sp, exit->registers.values[arch->sp]);
    return true;
}

/* Follows the code to the function's return, and makes the caller the frame. */
static bool leave_frame(struct search *search)
{
    const struct registers frame = search->frame;
    const uint64_t sp = frame.values[search->arch->sp];
    const struct lookahead lookahead = {
        .arch = search->arch,
        .memory = &search->memory,
        .code = {frame.pc - MAX_FUNCTION_SIZE, frame.pc + MAX_FUNCTION_SIZE},
        .stack = {sp, sp + MAX_FRAME_SIZE},
        .accept = accept_return,
        .context = search};
    return lookahead_search(&lookahead, &frame);
}

uint64_t lost_frame_pointer(const struct proc *proc, const struct blocked_call *call)
{
    /* On i386 it is an argument of the call. On aarch64 the C library saves it with the return
     * address, without which it is of no use. */
    if (proc->arch->id != ARCH_X86_64)
        return 0;
    AUTO_FREE struct block_cache *cache = xcalloc(1, sizeof *cache);
    cache->proc = proc;
    struct search search = {.arch = proc->arch,
                            .memory = {read_cached, cache, proc->arch->word_size},
                            .frame = {.pc = call->pc}};
    registers_set(&search.frame, proc->arch->sp, call->sp);
    for (size_t i = 0; i < MAX_FRAMES && !search.saves_fp; i++) {
        /* Code that seems to lead here may be the function before, whose last call never returns.
         * So a return that needs no frame pointer, and restores none, has the last word. */
        struct search caller = search;
        const bool returns = leave_frame(&caller);
        const uint64_t start = returns && !caller.saves_fp ? 0 : find_prologue(&search);
        if (start)
            return locate_frame(&search, start);
        if (!returns)
            break;
        search = caller;
    }
    return 0;
}

/* glibc keeps the head of a thread's list of robust mutexes in its struct pthread, and tells the
 * kernel where. The kernel does not tell a 64-bit process about a 32-bit one. */
static uint64_t robust_list_of(int32_t tid)
{
    uintptr_t head = 0;
    size_t size;
    return syscall(SYS_get_robust_list, tid, &head, &size) == 0 ? head : 0;
}

/* On x86 a struct pthread begins at the thread pointer, with a tcbhead_t whose first and third
 * words point to itself. */
static uint64_t find_control_block(const struct proc *proc, uint64_t start, uint64_t size)
{
    AUTO_FREE struct block_cache *cache = xcalloc(1, sizeof *cache);
    cache->proc = proc;
    const uint64_t word = proc->arch->word_size;
    const struct memory memory = {read_cached, cache, proc->arch->word_size};
    uint64_t value;
    for (uint64_t at = start; at - start < size && memory_word(&memory, at, &value); at += word)
        if (value == at && memory_word_or_zero(&memory, at + 2 * word) == at)
            return at;
    return 0;
}

uint64_t lost_thread_pointer(const struct proc *proc, int32_t tid, uint64_t sp,
                             const struct thread *stopped)
{
    enum { MAX_HEAD_OFFSET = 1024, MAX_STACK_SIZE = 8 * 1024 * 1024 };
    const uint64_t head = robust_list_of(tid);
    if (proc->arch->id == ARCH_AARCH64) {
        const uint64_t other = stopped ? robust_list_of(stopped->host_tid) : 0;
        return head && other ? head + (stopped->thread_pointer - other) : 0;
    }
    if (head)
        return find_control_block(proc, head - MAX_HEAD_OFFSET, MAX_HEAD_OFFSET);
    /* It lies at the top of the stack, for any thread but the first. */
    return proc->arch->id == ARCH_I386 && tid != proc->pid
               ? find_control_block(proc, align_down(sp, 4), MAX_STACK_SIZE)
               : 0;
}
