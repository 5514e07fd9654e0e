libinternal_a_SOURCES += lib/stacks/class_init.c
libinternal_a_SOURCES += lib/stacks/crash.c lib/stacks/crash.h
libinternal_a_SOURCES += lib/stacks/survey_frames.c lib/stacks/survey_frames.h
libinternal_a_SOURCES += lib/stacks/inner_ids.c
libinternal_a_SOURCES += lib/stacks/lock_owners.c
libinternal_a_SOURCES += lib/stacks/mutex.c lib/stacks/mutex.h
libinternal_a_SOURCES += lib/stacks/pools.c
libinternal_a_SOURCES += lib/stacks/safepoint.c
libinternal_a_SOURCES += lib/stacks/stacks.c lib/stacks/stacks.h
libinternal_a_SOURCES += lib/stacks/thread_object.c
libinternal_a_SOURCES += lib/stacks/thread_reader.h
libinternal_a_SOURCES += lib/stacks/thread_waits.c
libinternal_a_SOURCES += lib/stacks/vthread_list.c
libinternal_a_SOURCES += lib/stacks/vthreads.c

check_PROGRAMS += tests/tools/stepper
check_PROGRAMS += tests/unit/site_test tests/unit/stack_test
