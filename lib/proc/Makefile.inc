libinternal_a_SOURCES += lib/proc/cgroup.c
libinternal_a_SOURCES += lib/proc/descriptors.c
libinternal_a_SOURCES += lib/proc/footprint.c lib/proc/footprint.h
libinternal_a_SOURCES += lib/proc/handles.c lib/proc/handles.h
libinternal_a_SOURCES += lib/proc/maps.c lib/proc/maps.h
libinternal_a_SOURCES += lib/proc/proc.c lib/proc/proc.h
libinternal_a_SOURCES += lib/proc/quota.c lib/proc/quota.h
libinternal_a_SOURCES += lib/proc/refusal.c lib/proc/refusal.h
libinternal_a_SOURCES += lib/proc/residency.c lib/proc/residency.h
libinternal_a_SOURCES += lib/proc/sockets.c lib/proc/sockets.h
libinternal_a_SOURCES += lib/proc/text.c lib/proc/text.h
libinternal_a_SOURCES += lib/proc/xsave.c lib/proc/xsave.h

check_PROGRAMS += tests/unit/proc_test
