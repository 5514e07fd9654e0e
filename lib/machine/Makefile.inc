libinternal_a_SOURCES += lib/machine/decode_aarch64.c lib/machine/decode_x86.c
libinternal_a_SOURCES += lib/machine/instruction.c lib/machine/instruction.h
libinternal_a_SOURCES += lib/machine/lookahead.c lib/machine/lookahead.h
libinternal_a_SOURCES += lib/machine/prologue.c lib/machine/prologue.h
check_PROGRAMS += tests/unit/lookahead_test
check_PROGRAMS += tests/unit/instruction_test
