libinternal_a_SOURCES += lib/instructions/decode_aarch64.c
libinternal_a_SOURCES += lib/instructions/decode_x86.c
libinternal_a_SOURCES += lib/instructions/instruction.c lib/instructions/instruction.h
libinternal_a_SOURCES += lib/instructions/lookahead.c lib/instructions/lookahead.h
libinternal_a_SOURCES += lib/instructions/prologue.c lib/instructions/prologue.h

check_PROGRAMS += tests/unit/lookahead_test
check_PROGRAMS += tests/unit/instruction_test
