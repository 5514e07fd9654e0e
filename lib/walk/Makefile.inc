libinternal_a_SOURCES += lib/walk/mutex.c lib/walk/mutex.h
libinternal_a_SOURCES += lib/walk/crash.c lib/walk/crash.h
libinternal_a_SOURCES += lib/walk/frame_loan.c lib/walk/frame_loan.h
libinternal_a_SOURCES += lib/walk/pairing.c lib/walk/pairing.h
libinternal_a_SOURCES += lib/walk/stack.c lib/walk/stack.h
libinternal_a_SOURCES += lib/walk/walk.c lib/walk/walk.h
check_PROGRAMS += tests/tools/stepper
check_PROGRAMS += tests/unit/site_test tests/unit/stack_test
