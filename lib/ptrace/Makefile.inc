libinternal_a_SOURCES += lib/ptrace/alarm.c lib/ptrace/alarm.h
libinternal_a_SOURCES += lib/ptrace/freeze.c lib/ptrace/freeze.h
libinternal_a_SOURCES += lib/ptrace/lost_registers.c lib/ptrace/lost_registers.h
libinternal_a_SOURCES += lib/ptrace/remote_userfaultfd.c lib/ptrace/remote_userfaultfd.h
libinternal_a_SOURCES += lib/ptrace/sigframe.c lib/ptrace/sigframe.h
libinternal_a_SOURCES += lib/ptrace/sleepers.c lib/ptrace/sleepers.h
libinternal_a_SOURCES += lib/ptrace/tracees.c lib/ptrace/tracees.h
libinternal_a_SOURCES += lib/ptrace/tripwire.c lib/ptrace/tripwire.h
