/* From a pc to the CodeBlob that holds it, as CodeCache::find_blob does. */
#pragma once

#include "base/addrmap.h"
#include "base/ranges.h"
#include "base/source_frame.h"
#include "hotspot/vm/vm.h"

enum blob_kind {
    BLOB_OTHER,
    BLOB_NMETHOD,
    BLOB_INTERPRETER,
    BLOB_ADAPTER,        /* AdapterBlob (i2c and c2i) or MethodHandlesAdapterBlob. */
    BLOB_THAW,           /* The continuation stubs, which copy frames back from a StackChunk. */
    BLOB_UPCALL,         /* UpcallStub, through which native code calls Java. */
    BLOB_SAFEPOINT,      /* SafepointBlob, entered from a poll. */
    BLOB_EXCEPTION,      /* ExceptionBlob, entered by a jump with the nmethod's frame in place. */
    BLOB_DEOPTIMIZATION, /* DeoptimizationBlob, likewise. */
};

/* A CodeBlob (code/codeBlob.hpp), with its offsets made into addresses. */
struct blob {
    enum blob_kind kind;
    uint64_t address;
    struct range code;
    uint64_t frame_size; /* In bytes; 0 if it has no fixed frame. */
    const char *name;    /* Not for an nmethod. */

    /* Of an nmethod (code/nmethod.hpp). */
    uint64_t method;
    enum frame_mode mode;
    uint64_t body;               /* At _frame_complete_offset, where the prologue ends. */
    uint64_t stubs;              /* stub_begin: trampolines, to-interpreter stubs and handlers. */
    uint64_t deopt_handlers[2];  /* The second is for MethodHandle call sites, or 0. */
    uint64_t original_pc_offset; /* From sp: where a deoptimized frame keeps its pc. */
    struct range pc_descs;
    uint64_t scopes, metadata, oops; /* scopes_data_begin, metadata_begin and oops_begin. */
};

/* An InterpreterCodelet: the code of one bytecode, or of one kind of entry or return. */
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
        uint64_t map;  /* _segmap */
        uint8_t shift; /* _log2_segment_size */
    } heaps[MAX_CODE_HEAPS];
    size_t heap_count;
    struct range interpreter;
    VEC(struct codelet) codelets;
    struct addrmap blobs;
};

/* Cannot fail: a CodeHeap that is unreadable holds no pc. Blobs and codelets live until deinit. */
void code_cache_init(struct code_cache *cache, struct vm *vm);
void code_cache_deinit(struct code_cache *cache);

/* Whether the pc is in the committed part of a CodeHeap. Reads nothing. */
bool code_cache_contains(const struct code_cache *cache, uint64_t pc);
/* NULL if the pc is in no live blob's code. */
const struct blob *code_cache_blob(struct code_cache *cache, uint64_t pc);
/* NULL outside the interpreter. The first call reads the size of every codelet. */
const struct codelet *code_cache_codelet(struct code_cache *cache, uint64_t pc);
