libinternal_a_SOURCES += lib/hotspot/monitors.h lib/hotspot/items_code.def
libinternal_a_SOURCES += lib/hotspot/exports.c lib/hotspot/exports.h
libinternal_a_SOURCES += lib/hotspot/symbol.c lib/hotspot/symbol.h
libinternal_a_SOURCES += lib/hotspot/tables.c lib/hotspot/tables.h
libinternal_a_SOURCES += lib/hotspot/vm.c lib/hotspot/vm.h

# Threads and locks
libinternal_a_SOURCES += lib/hotspot/items_heap.def
libinternal_a_SOURCES += lib/hotspot/thread_reader.h
libinternal_a_SOURCES += lib/hotspot/debug_info.c lib/hotspot/debug_info.h
libinternal_a_SOURCES += lib/hotspot/monitors.c lib/hotspot/lock_owners.c lib/hotspot/class_init.c
libinternal_a_SOURCES += lib/hotspot/thread_object.c lib/hotspot/thread_waits.c lib/hotspot/safepoint.c
libinternal_a_SOURCES += lib/hotspot/vthreads.c lib/hotspot/vthread_list.c
libinternal_a_SOURCES += lib/hotspot/chunk_walk.c lib/hotspot/chunk_walk.h
libinternal_a_SOURCES += lib/hotspot/code_cache.c lib/hotspot/code_cache.h
libinternal_a_SOURCES += lib/hotspot/frame.c lib/hotspot/frame.h
libinternal_a_SOURCES += lib/hotspot/jvm.c lib/hotspot/jvm.h
libinternal_a_SOURCES += lib/hotspot/method.c lib/hotspot/method.h
libinternal_a_SOURCES += lib/hotspot/site.c lib/hotspot/site.h
libinternal_a_SOURCES += lib/hotspot/top_frame.c
libinternal_a_SOURCES += lib/hotspot/java_abi.c lib/hotspot/java_abi.h

include lib/hotspot/objects/Makefile.inc
check_PROGRAMS += tests/unit/debug_info_test
