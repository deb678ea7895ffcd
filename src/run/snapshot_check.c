#include "run/snapshot_check.h"

#include "base/memory.h"

#define LONGEST_INTERVAL 4096
#define TOLERATED_FAILURES 2
#define FIRST_FORKS 32
#define FORK_INTERVAL 8

bool snapshot_check_wants_fork(const struct snapshot_check *check)
{
    return check->n_made < FIRST_FORKS || check->n_made % FORK_INTERVAL == 0 || check->failures ||
           check->runs > check->interval;
}

bool snapshot_check_record(struct snapshot_check *check, bool agreed)
{
    check->runs = 0;
    check->n_made++;
    check->interval = agreed ? MIN(check->interval * 2 + 1, LONGEST_INTERVAL) : 0;
    check->failures = (uint16_t)(check->failures << 1 | !agreed);
    if (__builtin_popcount(check->failures) <= TOLERATED_FAILURES)
        return true;
    check->failures = 0;
    return false;
}

static void mark_differences(struct hits *varying, const struct hits *a, const struct hits *b)
{
    hits_reserve(varying, a->capacity);
    for (size_t i = 0; i < a->n_touched; i++)
        if (a->count[a->touched[i]] != hits_on(b, a->touched[i]))
            hits_add(varying, a->touched[i], 1);
}

void snapshot_check_note_variation(struct snapshot_check *check, const struct hits *a,
                                   const struct hits *b)
{
    mark_differences(&check->varying, a, b);
    mark_differences(&check->varying, b, a);
}

bool snapshot_check_excuses(const struct snapshot_check *check, const struct hits *a,
                            const struct hits *b)
{
    for (size_t i = 0; i < check->varying.n_touched; i++)
        if (hits_on(a, check->varying.touched[i]) != hits_on(b, check->varying.touched[i]))
            return true;
    return false;
}

void snapshot_check_free(struct snapshot_check *check)
{
    hits_free(&check->varying);
}
