/* Ids in the order of their worth; among equals, the lowest id leads. */
#ifndef FUZZ_SCHEDULE_RANKING_H
#define FUZZ_SCHEDULE_RANKING_H

#include <stdint.h>

#include "base/array.h"

struct rank {
    double worth;
    uint32_t id;
};

/* A zeroed one is empty. */
struct ranking {
    ARRAY(struct rank) heap;
};

void ranking_free(struct ranking *ranking);
void ranking_add(struct ranking *ranking, struct rank rank);

/* For these the ranking must not be empty. */
uint32_t ranking_leader(const struct ranking *ranking);
void ranking_drop_leader(struct ranking *ranking);

#endif
