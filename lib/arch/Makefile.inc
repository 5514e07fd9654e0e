libinternal_a_SOURCES += lib/arch/aarch64.c
libinternal_a_SOURCES += lib/arch/abi.h
libinternal_a_SOURCES += lib/arch/arch.c lib/arch/arch.h
libinternal_a_SOURCES += lib/arch/calls.c lib/arch/calls.h
libinternal_a_SOURCES += lib/arch/i386.c
libinternal_a_SOURCES += lib/arch/x86_64.c

check_PROGRAMS += tests/unit/arch_test
