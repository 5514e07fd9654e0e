/* Watches a walk, and sorts the bytes that it reads into the harmless and the doubtful. */
#pragma once

#include "capture/small/sieve.h"
#include "report/report.h"

struct audit;

/* Sets the memory and the voucher of `view`, a copy of `target`, which is then to be walked. */
struct audit *audit_begin(const struct target *target, struct target *view);

/* The sets are normalized. Free each member. */
struct audit_result {
    range_set read;
    range_set doubtful;     /* The part of that which may be the user's data. */
    address_list registers; /* For each thread, the doubtful ones, as `sieve_registers` gives. */
};

/* Takes the report of that walk, and frees the audit. */
struct audit_result audit_finish(struct audit *audit, const struct report *report);
