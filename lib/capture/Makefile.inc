libinternal_a_SOURCES += lib/capture/backing.c lib/capture/backing.h
libinternal_a_SOURCES += lib/capture/capture.c lib/capture/capture.h
libinternal_a_SOURCES += lib/capture/copier.c lib/capture/copier.h
libinternal_a_SOURCES += lib/capture/delivery.c lib/capture/delivery.h
libinternal_a_SOURCES += lib/capture/digest.c lib/capture/digest.h
libinternal_a_SOURCES += lib/capture/full.c lib/capture/full.h
libinternal_a_SOURCES += lib/capture/layout.c lib/capture/layout.h
libinternal_a_SOURCES += lib/capture/patches.c lib/capture/patches.h
libinternal_a_SOURCES += lib/capture/policy.c lib/capture/policy.h
libinternal_a_SOURCES += lib/capture/survey.c lib/capture/survey.h
libinternal_a_SOURCES += lib/capture/tracker.c lib/capture/tracker.h

check_PROGRAMS += tests/tools/borrower
