#include "ptrace/alarm.h"

#include <signal.h>

struct alarm alarm_create(int signal)
{
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = signal};
    struct alarm alarm;
    alarm.exists = timer_create(CLOCK_MONOTONIC, &event, &alarm.timer) == 0;
    return alarm;
}

void alarm_set(const struct alarm *alarm, uint64_t delay_ns)
{
    const struct itimerspec when = {.it_value = timespec_from_ns(delay_ns)};
    if (alarm->exists)
        timer_settime(alarm->timer, 0, &when, NULL);
}

void alarm_delete(const struct alarm *alarm)
{
    if (alarm->exists)
        timer_delete(alarm->timer);
}
