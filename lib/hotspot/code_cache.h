/* From a pc to the piece of generated code that holds it. */
#pragma once

#include "base/addrmap.h"
#include "base/ranges.h"
#include "hotspot/vm.h"

enum blob_kind {
    BLOB_OTHER,
    BLOB_NMETHOD,
    BLOB_INTERPRETER,
    BLOB_ADAPTER,        /* Leads into the interpreter, or out of it. */
    BLOB_THAW,           /* Copies a virtual thread's frames back to the stack. */
    BLOB_UPCALL,         /* Called by native code through the foreign function interface. */
    BLOB_SAFEPOINT,      /* Entered from a poll. */
    BLOB_EXCEPTION,      /* Entered by a jump, with the nmethod's frame still in place. */
    BLOB_DEOPTIMIZATION, /* Likewise. */
};

struct blob {
    enum blob_kind kind;
    uint64_t address;
    struct range code;
    uint64_t frame_size; /* In bytes; 0 if it has no fixed frame. */
    const char *name;    /* Not for an nmethod. */

    /* Of an nmethod. */
    uint64_t method;
    enum frame_mode mode;
    uint64_t body;  /* Where the prologue ends. */
    uint64_t stubs; /* Where the out-of-line jumps and handlers begin. */
    uint64_t deopt_handlers[2];
    uint64_t original_pc_offset; /* From sp: where a deoptimized frame keeps its pc. */
    struct range records;        /* The PcDesc array. */
    uint64_t scopes, metadata, oops;
};

/* A part of the interpreter. */
struct codelet {
    uint64_t start;
    const char *name; /* NULL until it is first found. */
    bool is_method_entry;
};

enum { MAX_CODE_HEAPS = 8 };

struct code_cache {
    struct vm *vm;
    struct code_heap {
        struct range memory;
        uint64_t map;
        uint8_t shift;
    } heaps[MAX_CODE_HEAPS];
    size_t heap_count;
    struct range interpreter;
    VEC(struct codelet) codelets;
    struct addrmap blobs;
};

void code_cache_init(struct code_cache *cache, struct vm *vm);
void code_cache_deinit(struct code_cache *cache);

bool code_cache_contains(const struct code_cache *cache, uint64_t pc);
/* NULL if the pc is in no live blob's code. */
const struct blob *code_cache_blob(struct code_cache *cache, uint64_t pc);
/* NULL outside the interpreter. */
const struct codelet *code_cache_codelet(struct code_cache *cache, uint64_t pc);
