/* Sends this process a signal at a set time. The kernel does so even while we are stopped. */
#pragma once

#include "base/common.h"

struct alarm {
    timer_t timer;
    bool exists;
};

static inline struct timespec timespec_from_ns(uint64_t time)
{
    return (struct timespec){(time_t)(time / NS_PER_SECOND), (long)(time % NS_PER_SECOND)};
}

struct alarm alarm_create(int signal);
/* In place of any earlier time. */
void alarm_set(const struct alarm *alarm, uint64_t delay_ns);
void alarm_delete(const struct alarm *alarm);
