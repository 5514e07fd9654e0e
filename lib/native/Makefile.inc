libinternal_a_SOURCES += lib/native/compressed.c lib/native/compressed.h
libinternal_a_SOURCES += lib/native/module.c lib/native/module.h
libinternal_a_SOURCES += lib/native/native.c lib/native/native.h
libinternal_a_SOURCES += lib/native/dw/cfi.c lib/native/dw/cfi.h
libinternal_a_SOURCES += lib/native/dw/cfi_records.c lib/native/dw/cfi_records.h
libinternal_a_SOURCES += lib/native/dw/elf_view.c lib/native/dw/elf_view.h
libinternal_a_SOURCES += lib/native/dw/lines.c lib/native/dw/lines.h
libinternal_a_SOURCES += lib/native/symbols/demangle.c lib/native/symbols/demangle.h
libinternal_a_SOURCES += lib/native/symbols/symbols.c lib/native/symbols/symbols.h
libinternal_a_SOURCES += lib/native/unwind/follow_code.c
libinternal_a_SOURCES += lib/native/unwind/unwind.c lib/native/unwind/unwind.h

check_PROGRAMS += tests/tools/shadow
check_PROGRAMS += tests/unit/native_test
