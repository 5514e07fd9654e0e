#include "series.h"

#include "ptrace/alarm.h"

#include <errno.h>

void series_set_count(struct series *series, const struct argp_state *state, const char *given)
{
    series->count = (uint32_t)cli_positive(state, "--count", given);
    if (series->count > MAX_SERIES)
        argp_error(state, "--count is at most %d", MAX_SERIES);
}

void series_set_interval(struct series *series, const struct argp_state *state, const char *given)
{
    enum { DAY = 86400 };
    char *end;
    const double seconds = strtod(given, &end);
    if (*end || !(seconds >= 0.001 && seconds <= DAY))
        cli_refuse(state, "--interval", "seconds, from 0.001 to 86400", given);
    series->count = series->count ?: DEFAULT_SERIES;
    series->interval_ns = (uint64_t)(seconds * (double)NS_PER_SECOND);
}

void series_wait(struct series *series)
{
    const uint64_t interval = series->interval_ns ?: NS_PER_SECOND, now = monotonic_ns();
    const uint64_t start = series->next_time ? MAX(series->next_time, now + interval / 2) : now;
    const struct timespec until = timespec_from_ns(start);
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR)
        continue;
    series->next_time = start + interval;
}
