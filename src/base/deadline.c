#include "base/deadline.h"

#include "base/clock.h"

#define GRACE_US 2000000

static _Atomic uint64_t overdue_at_us = UINT64_MAX;

void deadline_set(uint64_t in_us)
{
    uint64_t at_us = clock_now_us() + in_us + GRACE_US;

    if (at_us < overdue_at_us)
        overdue_at_us = at_us;
}

void deadline_clear(void)
{
    overdue_at_us = UINT64_MAX;
}

bool deadline_is_overdue(void)
{
    return overdue_at_us != UINT64_MAX && clock_now_us() > overdue_at_us;
}

int deadline_check(struct error *err)
{
    return deadline_is_overdue() ? error_set(err, "interrupted") : 0;
}
