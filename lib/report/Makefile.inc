libinternal_a_SOURCES += lib/report/abridge.c lib/report/abridge.h
libinternal_a_SOURCES += lib/report/application.c lib/report/application.h
libinternal_a_SOURCES += lib/report/busy.c lib/report/busy.h
libinternal_a_SOURCES += lib/report/collector.c lib/report/collector.h
libinternal_a_SOURCES += lib/report/groups.c lib/report/groups.h
libinternal_a_SOURCES += lib/report/heap_report.c lib/report/heap_report.h
libinternal_a_SOURCES += lib/report/idle.c lib/report/idle.h
libinternal_a_SOURCES += lib/report/names.c lib/report/names.h
libinternal_a_SOURCES += lib/report/origin.c lib/report/origin.h
libinternal_a_SOURCES += lib/report/report.c lib/report/report.h
libinternal_a_SOURCES += lib/report/signature.c lib/report/signature.h
libinternal_a_SOURCES += lib/report/summary.c lib/report/summary.h
libinternal_a_SOURCES += lib/report/view.c lib/report/view.h
libinternal_a_SOURCES += lib/report/wait_graph.c lib/report/wait_graph.h
libinternal_a_SOURCES += lib/report/waits.c lib/report/waits.h

check_PROGRAMS += tests/unit/report_test
tests_unit_report_test_SOURCES = tests/unit/report_test.c tests/unit/run.h
