/* A small x86-64 HotSpot that is built by code: VM tables, Metaspace, one CodeHeap and one stack.
 * Its layouts are those of no real JDK, so only a decoder that follows the tables can read it. */
#pragma once

#include "hotspot/frames/frame.h"
#include "run.h"

#include <elf.h>
#include <stdio.h>

enum {
    STATICS = 0x100000,
    METASPACE = 0x101000,
    SEGMENT_MAP = 0x10f000,
    CODE_HEAP_START = 0x110000,
    STACK_START = 0x120000,
    STACK_END = 0x124000,
    LOG2_SEGMENT = 6,
    NATIVE_CODE = 0x400000,
};

enum { KIND_BUFFER = 1, KIND_ADAPTER, KIND_SAFEPOINT };

/* Each field is a word. A '*' marks a static, and a base class's fields come first. */
static const struct {
    const char *name, *base, *fields;
} TYPES[] = {
    {"Abstract_VM_Version", "", "*_vm_major_version"},
    {"Symbol", "", "_length _body"},
    {"Klass", "", "_name _super_check_offset _secondary_super_cache"},
    {"ConstantPool", "", "_pool_holder _source_file_name_index"},
    {"Method", "", "_access_flags _constMethod"},
    {"ConstMethod", "", "_constants _name_index _signature_index _code_size _flags"},
    {"CodeCache", "", "*_heaps"},
    {"GrowableArrayBase", "", "_len"},
    {"GrowableArray<int>", "GrowableArrayBase", "_data"},
    {"VirtualSpace", "", "_low _high"},
    {"CodeHeap", "", "_memory _memory_high _segmap _segmap_high _log2_segment_size"},
    {"HeapBlock::Header", "", "_used"},
    {"HeapBlock", "HeapBlock::Header", ""},
    {"CodeBlob", "",
     "_name _kind _size _header_size _frame_size _frame_complete_offset _code_begin _data_offset "
     "_oop_maps"},
    {"nmethod", "CodeBlob",
     "_method _comp_level _stub_offset _orig_pc_offset _deopt_handler_begin _metadata_offset "
     "_scopes_data_begin _scopes_pcs_offset _dependencies_offset"},
    {"PcDesc", "", "_pc_offset _scope_decode_offset _obj_decode_offset"},
    {"AbstractInterpreter", "", "*_code"},
    {"StubQueue", "", "_stub_buffer _buffer_limit"},
    {"InterpreterCodelet", "", "_size _description"},
    {"StubRoutines", "", "*_call_stub_return_address"},
    {"JavaFrameAnchor", "", "_last_Java_sp _last_Java_pc _last_Java_fp"},
    {"JavaCallWrapper", "", "_anchor _anchor_pc _anchor_fp"},
    {"JavaThread", "", "_vframe_array_head"},
    {"vframeArrayElement", "", "_method _bci"},
    {"vframeArray", "", "_frames _caller _pc _cb _deopt_state _fp _unextended_sp _elements _bci"},
};

static struct {
    uint8_t image[STACK_END - STATICS];
    char tables[8192];
    size_t tables_size;
    uint64_t next_static, next_metadata, next_block;
    uint64_t missing; /* An address that cannot be read, as in a small core. */
    uint8_t excess;
    uint64_t interpreter_pc, call_stub_return;
    struct mapping stack;
    struct target target;
    struct vm_tables *vm_tables;
    struct diagnostics diagnostics;
    struct jvm *jvm;
} built;

static inline size_t read_built(void *source, uint64_t address, void *out, size_t size)
{
    (void)source;
    if (address < STATICS || address >= STACK_END || address == built.missing)
        return 0;
    size = MIN(size, STACK_END - address);
    memcpy(out, built.image + (address - STATICS), size);
    return size;
}

static inline uint64_t put_bytes(uint64_t address, const void *bytes, size_t size)
{
    ck_assert(address >= STATICS && address + size <= STACK_END);
    memcpy(built.image + (address - STATICS), bytes, size);
    return address + size;
}

static inline uint64_t put_word(uint64_t address, uint64_t word)
{
    return put_bytes(address, &word, sizeof word);
}

static inline uint64_t put_unsigned5(uint64_t address, uint32_t value)
{
    const uint32_t low_values = 192U - built.excess;
    for (; value >= low_values; value = (value - low_values) >> 6)
        address = put_bytes(address, &(uint8_t){(uint8_t)(192 + (value - low_values) % 64)}, 1);
    return put_bytes(address, &(uint8_t){(uint8_t)(value + built.excess)}, 1);
}

static inline void declare(char kind, const char *type, const char *member, uint64_t number,
                           const char *text)
{
    built.tables_size +=
        (size_t)sprintf(built.tables + built.tables_size, "\n%c%s%s%s\t%" PRIu64 "\t%s", kind, type,
                        *member ? "::" : "", member, number, text);
}

/* The number that was declared for "Ttype", "Ftype::_field" or "Stype::_static". */
static inline uint64_t declared(const char *key)
{
    char line[128];
    const int length = snprintf(line, sizeof line, "\n%s\t", key);
    const char *found = strstr(built.tables, line);
    ck_assert_msg(found, "%s is not declared", key);
    return strtoull(found + length, NULL, 10);
}

#define SET(object, field, value) put_word((object) + declared("F" field), value)
#define NEW(type, extra) allocate(declared("T" type) + (extra))

static inline uint64_t allocate(uint64_t size)
{
    built.next_metadata += align_up(size, 8);
    return built.next_metadata - align_up(size, 8);
}

static inline uint64_t new_string(const char *text)
{
    const uint64_t address = allocate(strlen(text) + 1);
    put_bytes(address, text, strlen(text));
    return address;
}

static inline uint64_t new_symbol(const char *text)
{
    const uint64_t symbol = NEW("Symbol", strlen(text));
    SET(symbol, "Symbol::_length", strlen(text));
    put_bytes(symbol + declared("FSymbol::_body"), text, strlen(text));
    return symbol;
}

enum { METHOD_SIZE = 300, LOOP_BCI = 20 };

/* The method App.NAME. Its bci N is on line 100 + N / 10, and at LOOP_BCI it has a goto back. */
static inline uint64_t new_method(const char *name)
{
    const uint64_t klass = NEW("Klass", 0), pool = NEW("ConstantPool", 32);
    SET(klass, "Klass::_name", new_symbol("App"));
    SET(klass, "Klass::_super_check_offset", declared("FKlass::_secondary_super_cache"));
    SET(pool, "ConstantPool::_pool_holder", klass);
    put_word(put_word(pool + declared("TConstantPool") + 8, new_symbol(name)), new_symbol("()V"));
    const uint64_t constant = NEW("ConstMethod", METHOD_SIZE + 64), method = NEW("Method", 0);
    SET(constant, "ConstMethod::_constants", pool);
    SET(constant, "ConstMethod::_name_index", 1);
    SET(constant, "ConstMethod::_signature_index", 2);
    SET(constant, "ConstMethod::_code_size", METHOD_SIZE);
    SET(constant, "ConstMethod::_flags", 1);
    const uint64_t code = constant + declared("TConstMethod");
    put_bytes(code + LOOP_BCI, "\xa7\xff\xf6", 3);
    uint64_t lines =
        put_unsigned5(put_unsigned5(put_bytes(code + METHOD_SIZE, "\xff", 1), 0), 2 * 100);
    for (int bci = 10; bci < METHOD_SIZE; bci += 10)
        lines = put_bytes(lines, &(uint8_t){10 << 3 | 1}, 1);
    SET(method, "Method::_constMethod", constant);
    return method;
}

static inline uint64_t bcp_of(uint64_t method, uint32_t bci)
{
    return memory_word_or_zero(&built.target.memory, method + declared("FMethod::_constMethod")) +
           declared("TConstMethod") + bci;
}

enum { BLOB_BYTES = 2048, CODE_AT = 256, STUBS_AT = 768, METADATA_AT = 1024, PC_DESCS_AT = 1280 };

/* A CodeBlob of int3 instructions, which begin at CODE_AT. */
static inline uint64_t new_blob(const char *name, uint64_t kind)
{
    const uint64_t block = built.next_block, blob = block + declared("THeapBlock");
    built.next_block += BLOB_BYTES;
    /* No step back is longer than 3 segments, so most look-ups take several. */
    for (uint64_t i = 0; i < BLOB_BYTES >> LOG2_SEGMENT; i++)
        put_bytes(SEGMENT_MAP + ((block - CODE_HEAP_START) >> LOG2_SEGMENT) + i,
                  &(uint8_t){(uint8_t)MIN(i, 3)}, 1);
    SET(block, "HeapBlock::Header::_used", 1);
    SET(blob, "CodeBlob::_name", new_string(name));
    SET(blob, "CodeBlob::_kind", kind);
    SET(blob, "CodeBlob::_size", built.next_block - blob);
    SET(blob, "CodeBlob::_code_begin", blob + CODE_AT);
    memset(built.image + (blob + CODE_AT - STATICS), 0xcc, METADATA_AT - CODE_AT);
    return blob;
}

enum { FRAME_BYTES = 48, ORIGINAL_PC_AT = 8 };

struct built_nmethod {
    uint64_t blob, code, scopes, next_scope, next_pc_desc;
    uint32_t method_count;
};

struct built_scope {
    uint64_t method;
    uint32_t bci;
};

/* Adds a PcDesc, in order of pc. Its scopes are listed from the outermost, up to a zero. */
static inline void add_pc_desc(struct built_nmethod *nmethod, int64_t offset,
                               const struct built_scope *scopes)
{
    uint64_t sender = 0;
    for (; scopes->method; scopes++) {
        put_word(nmethod->blob + METADATA_AT + 8 * (uint64_t)nmethod->method_count++,
                 scopes->method);
        const uint32_t members[] = {
            (uint32_t)sender, nmethod->method_count, scopes->bci + 1, 0, 0, 0};
        sender = nmethod->next_scope - nmethod->scopes;
        for (size_t i = 0; i < ARRAY_SIZE(members); i++)
            nmethod->next_scope = put_unsigned5(nmethod->next_scope, members[i]);
    }
    SET(nmethod->next_pc_desc, "PcDesc::_pc_offset", (uint64_t)offset);
    SET(nmethod->next_pc_desc, "PcDesc::_scope_decode_offset", sender);
    nmethod->next_pc_desc += declared("TPcDesc");
    SET(nmethod->blob, "nmethod::_dependencies_offset", nmethod->next_pc_desc - nmethod->blob);
}

#define SCOPES(...) ((const struct built_scope[]){__VA_ARGS__, {0, 0}})
#define NEW_NMETHOD(method, code) new_nmethod(method, code, sizeof(code) - 1)

/* A C2 nmethod with a frame of FRAME_BYTES, whose deopt handler is at STUBS_AT. */
static inline struct built_nmethod new_nmethod(uint64_t method, const char *code, size_t size)
{
    const uint64_t blob = new_blob("nmethod", 0), scopes = allocate(512);
    put_bytes(blob + CODE_AT, code, size);
    SET(blob, "CodeBlob::_header_size", declared("Tnmethod"));
    SET(blob, "CodeBlob::_frame_size", FRAME_BYTES / 8);
    SET(blob, "nmethod::_method", method);
    SET(blob, "nmethod::_comp_level", 4);
    SET(blob, "nmethod::_stub_offset", STUBS_AT);
    SET(blob, "nmethod::_orig_pc_offset", ORIGINAL_PC_AT);
    SET(blob, "nmethod::_deopt_handler_begin", blob + STUBS_AT);
    SET(blob, "nmethod::_metadata_offset", METADATA_AT);
    SET(blob, "nmethod::_scopes_data_begin", scopes);
    SET(blob, "nmethod::_scopes_pcs_offset", PC_DESCS_AT);
    /* Offsets this large take two bytes in the stream. */
    struct built_nmethod nmethod = {blob,         blob + CODE_AT,     scopes,
                                    scopes + 200, blob + PC_DESCS_AT, 0};
    add_pc_desc(&nmethod, -1, SCOPES({0, 0}));
    return nmethod;
}

static inline void declare_types(void)
{
    for (size_t i = 0; i < ARRAY_SIZE(TYPES); i++) {
        char base[64], fields[256], *rest = fields;
        snprintf(base, sizeof base, "T%s", TYPES[i].base);
        snprintf(fields, sizeof fields, "%s", TYPES[i].fields);
        uint64_t size = *TYPES[i].base ? declared(base) : 0;
        for (const char *field; (field = strsep(&rest, " ")) && *field;) {
            uint64_t *place = *field == '*' ? &built.next_static : &size;
            declare(*field == '*' ? 'S' : 'F', TYPES[i].name, field + (*field == '*'), *place,
                    "address");
            *place += 8;
        }
        declare('T', TYPES[i].name, "", size, TYPES[i].base);
    }
    declare('C', "ConstMethod", "_has_linenumber_table", 1, "");
}

/* Starts a JVM that has only its interpreter and its call stub. */
static inline void build_jvm(unsigned version)
{
    memset(&built, 0, sizeof built);
    built.next_static = STATICS;
    built.next_metadata = METASPACE;
    built.next_block = CODE_HEAP_START;
    built.excess = version >= 20;
    built.stack = (struct mapping){.start = STACK_START, .end = STACK_END};
    built.target = (struct target){.arch = arch_find(EM_X86_64, ELFCLASS64),
                                   .memory = {.read = read_built, .word_size = 8},
                                   .mappings = {&built.stack, 1, 1}};
    declare_types();
    put_word(declared("SAbstract_VM_Version::_vm_major_version"), version);

    const uint64_t heap = NEW("CodeHeap", 0), heaps = NEW("GrowableArray<int>", 0),
                   items = allocate(8);
    put_word(SET(heap, "CodeHeap::_memory", CODE_HEAP_START), STACK_START);
    SET(heap, "CodeHeap::_segmap", SEGMENT_MAP);
    SET(heap, "CodeHeap::_log2_segment_size", LOG2_SEGMENT);
    memset(built.image + (SEGMENT_MAP - STATICS), 0xff, CODE_HEAP_START - SEGMENT_MAP);
    put_word(items, heap);
    SET(heaps, "GrowableArrayBase::_len", 1);
    SET(heaps, "GrowableArray<int>::_data", items);
    put_word(declared("SCodeCache::_heaps"), heaps);

    const uint64_t codelet = new_blob("Interpreter", KIND_BUFFER) + CODE_AT,
                   queue = NEW("StubQueue", 0);
    SET(codelet, "InterpreterCodelet::_size", 256);
    SET(codelet, "InterpreterCodelet::_description", new_string("iadd"));
    SET(queue, "StubQueue::_stub_buffer", codelet);
    SET(queue, "StubQueue::_buffer_limit", 256);
    put_word(declared("SAbstractInterpreter::_code"), queue);
    built.interpreter_pc = codelet + 64;
    built.call_stub_return = new_blob("StubRoutines (1)", KIND_BUFFER) + CODE_AT + 64;
    put_word(declared("SStubRoutines::_call_stub_return_address"), built.call_stub_return);
}

/* Opens what has been built so far. Later changes to code or methods may not be seen. */
static inline struct jvm *open_built_jvm(void)
{
    built.target.jvm_tables = (struct span){(const uint8_t *)built.tables, built.tables_size};
    built.vm_tables = vm_tables_load(&built.target);
    return built.jvm = jvm_open(&built.target, built.vm_tables, &built.diagnostics);
}

static inline void close_built_jvm(void)
{
    jvm_close(built.jvm, NULL);
    vm_tables_free(built.vm_tables);
    diagnostics_free(&built.diagnostics);
}

/* The calls of a site as "inner:101 outer:102". A line of 0 is unknown, and "~" is approximate. */
static inline char *append_site(char *end, const struct site *site)
{
    for (size_t i = 0; i < site->count; i++) {
        const struct source_frame *frame = &site->calls[i].frame;
        end += frame->kind == FRAME_JAVA
                   ? sprintf(end, "%s%s%s:%u", i ? " " : "", frame->approximate ? "~" : "",
                             frame->function + strlen("App."), frame->line)
                   : sprintf(end, "[%s]", frame->function);
    }
    return end;
}
