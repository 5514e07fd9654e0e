libinternal_a_SOURCES += lib/snapshot/describe.c lib/snapshot/describe.h
libinternal_a_SOURCES += lib/snapshot/echoes.c lib/snapshot/echoes.h
libinternal_a_SOURCES += lib/snapshot/pack.c lib/snapshot/pack.h
libinternal_a_SOURCES += lib/snapshot/recorder.c lib/snapshot/recorder.h
libinternal_a_SOURCES += lib/snapshot/small_core.c lib/snapshot/small_core.h
libinternal_a_SOURCES += lib/snapshot/snapshot.c lib/snapshot/files.c lib/snapshot/snapshot.h
check_PROGRAMS += tests/unit/recording_test
