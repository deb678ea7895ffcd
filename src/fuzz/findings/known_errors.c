#include "fuzz/findings/known_errors.h"

/* More than the runs that one input gets on its way into the queue. */
#define LEAST_EVIDENCE 16

void known_errors_add(struct known_errors *known, const struct finding *finding)
{
    uint32_t by_block = finding->excuse.allowances & (GUARD_MAY_LEAK | GUARD_MAY_READ_UNSET);

    guard_excuses_add(&known->all, finding->excuse);
    guard_excuses_add(&known->standing,
                      (struct guard_excuse){finding->excuse.site, .allowances = by_block});
}

void known_errors_count(struct known_errors *known, struct signature *signature)
{
    if (++signature->n_unexcused >= LEAST_EVIDENCE && signature->n_unexcused > known->n_runs / 2)
        guard_excuses_add(&known->standing, signature->excuse);
}
