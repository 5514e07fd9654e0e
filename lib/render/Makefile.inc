libinternal_a_SOURCES += lib/render/activity.h
libinternal_a_SOURCES += lib/render/compare/compare_json.c
libinternal_a_SOURCES += lib/render/compare/compare_text.c lib/render/compare/compare_render.h
libinternal_a_SOURCES += lib/render/compare/profile.c
libinternal_a_SOURCES += lib/render/document.c lib/render/document.h
libinternal_a_SOURCES += lib/render/explain.c
libinternal_a_SOURCES += lib/render/findings.c lib/render/findings.h
libinternal_a_SOURCES += lib/render/findings/contention.c lib/render/findings/contention.h
libinternal_a_SOURCES += lib/render/findings/cpu.c
libinternal_a_SOURCES += lib/render/findings/crash.c lib/render/findings/crash.h
libinternal_a_SOURCES += lib/render/findings/deadlock.c
libinternal_a_SOURCES += lib/render/findings/exit.c
libinternal_a_SOURCES += lib/render/findings/finders.def
libinternal_a_SOURCES += lib/render/findings/io.c
libinternal_a_SOURCES += lib/render/findings/memory.c
libinternal_a_SOURCES += lib/render/findings/safepoint.c
libinternal_a_SOURCES += lib/render/findings/starvation.c
libinternal_a_SOURCES += lib/render/flames.c lib/render/flames.h
libinternal_a_SOURCES += lib/render/folded.c
libinternal_a_SOURCES += lib/render/header.c
libinternal_a_SOURCES += lib/render/heap/heap_json.c
libinternal_a_SOURCES += lib/render/heap/heap_render.c lib/render/heap/heap_render.h
libinternal_a_SOURCES += lib/render/heap/heap_text.c
libinternal_a_SOURCES += lib/render/info/info_findings.c
libinternal_a_SOURCES += lib/render/info/info_json.c
libinternal_a_SOURCES += lib/render/info/info_render.c lib/render/info/info_render.h
libinternal_a_SOURCES += lib/render/info/info_text.c
libinternal_a_SOURCES += lib/render/json.c
libinternal_a_SOURCES += lib/render/jstack.c
libinternal_a_SOURCES += lib/render/page/page.c lib/render/page/page.h
libinternal_a_SOURCES += lib/render/page/parties.c lib/render/page/parties.h
libinternal_a_SOURCES += lib/render/page/report_page.c
libinternal_a_SOURCES += lib/render/phrases.c lib/render/phrases.h
libinternal_a_SOURCES += lib/render/printer.h
libinternal_a_SOURCES += lib/render/render.c lib/render/render.h
libinternal_a_SOURCES += lib/render/stack.c lib/render/stack.h
libinternal_a_SOURCES += lib/render/summary.c
libinternal_a_SOURCES += lib/render/text.c
libinternal_a_SOURCES += lib/render/threads.c
libinternal_a_SOURCES += lib/render/values.c lib/render/values.h
libinternal_a_SOURCES += lib/render/writer.c lib/render/writer.h

# The page's fixed parts, each as a C string.
PAGE_FILES = lib/render/page/page.css lib/render/page/graphs.html lib/render/page/flames.js \
	lib/render/page/heap.js lib/render/page/icicle.js lib/render/page/threads.js lib/render/page/waits.js
EXTRA_DIST += $(PAGE_FILES)
nodist_libinternal_a_SOURCES = lib/render/page_files.c
CLEANFILES += lib/render/page_files.c
lib/render/page_files.c: $(PAGE_FILES)
	$(AM_V_GEN)$(MKDIR_P) lib/render && for file in $(PAGE_FILES); do \
		echo "const char $$(basename $$file | tr . _)[] = \"\"" && \
		od -An -v -to1 $(srcdir)/$$file | sed 's/ /\\/g; s/.*/"&"/' && \
		echo ";"; \
	done >$@.tmp && mv $@.tmp $@
