libinternal_a_SOURCES += lib/report/report.c lib/report/report.h
