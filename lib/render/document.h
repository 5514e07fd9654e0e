/* What the output of every command has in common: its medium, the lines that say which process and
 * JVM it describes, the members that open its JSON, and the shell of its page. */
#pragma once

#include "render/writer.h"
#include "report/report.h"

enum format { FORMAT_TEXT, FORMAT_JSON, FORMAT_JSTACK, FORMAT_FOLDED, FORMAT_HTML };

/* A writer with the markup that the format needs. `colour` counts only for text. */
struct writer document_open(FILE *file, enum format format, bool colour);
/* Flushes and frees the writer. Returns the errno of the first write that failed, or 0. */
int document_close(struct writer *out);

/* Starts a line of the header: "Process   ". */
void put_label(struct writer *out, const char *label);
/* Starts the next item of a list on one line, and counts it. */
void put_separator(struct writer *out, size_t *items);
/* "350 ms", "4.2 s", "3 h 5 min" */
void put_time_span(struct writer *out, uint64_t ms);
/* "120 of 256 MiB (47%)". The whole must not be 0. */
void put_share_of_bytes(struct writer *out, uint64_t part, uint64_t whole);
/* The line "Process" and, if there is a JVM, "JVM" and "Heap". */
void print_identity(struct writer *out, const struct process_identity *process,
                    const struct report_jvm *jvm);
/* A line "Warning" for each of the first `limit` warnings. */
void print_warnings(struct writer *out, const struct diagnostics *diagnostics, size_t limit);

/* Starts a paragraph of the text, or a card of the page, with "TITLE: ". */
void begin_section(struct writer *out, enum style style, const char *title);
void end_section(struct writer *out);

/* A new object with `schema`, `process`, `jvm` and `warnings`, and `notes` if asked to explain. */
struct json_object *document_json(const struct process_identity *process,
                                  const struct report_jvm *jvm,
                                  const struct diagnostics *diagnostics, bool explain);
/* Prints the object on one line, and releases it. */
void print_json_line(struct writer *out, struct json_object *object);
/* A frame's function, file and line; null for no frame. */
struct json_object *place_json(const struct source_frame *frame);
