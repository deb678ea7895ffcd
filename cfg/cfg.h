/* What decoding and fuzzing ask of a module's control-flow graph. All addresses are vaddrs. */
#ifndef CFG_CFG_H
#define CFG_CFG_H

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "cfg/elf/image.h"

enum metric {
    METRIC_FUNC, /* calls to risky functions at the edge's destination */
    METRIC_LOOP, /* 1 for a loop's back edge */
    METRIC_BB,   /* instructions at the destination that access memory */
};
#define METRIC_COUNT 3

struct weights {
    uint16_t of[METRIC_COUNT];
};

static inline bool weights_are_sensitive(struct weights weights)
{
    return weights.of[METRIC_FUNC] || weights.of[METRIC_LOOP] || weights.of[METRIC_BB];
}

/* The functions that the func metric counts. */
struct risky_list;

/* Reads a user's list, which replaces the built-in one; with NULL, gives the built-in one. */
int risky_list_load(const char *path, struct risky_list **out, struct error *err);
void risky_list_free(struct risky_list *list);
/* The first few entries that match nothing in any of these modules, or NULL. The caller frees it.
 */
char *risky_list_unmatched(const struct risky_list *list, const struct image *const *images,
                           size_t n_images);

struct cfg;

/*
 * Finds what it can in any image, however odd, or takes the same graph from the cache on disk. The
 * image and the list must outlive the graph.
 */
struct cfg *cfg_build(const struct image *image, const struct risky_list *risky);
void cfg_free(struct cfg *cfg);

/* The source of an edge that comes from another module or from untraced code. */
#define CFG_OUTSIDE UINT64_MAX

/*
 * The weights of the edge from the branch instruction at `src` to `dst`. The graph is never
 * trusted to be complete: an edge or a destination that it lacks is analysed and weighed now.
 */
struct weights cfg_weigh(struct cfg *cfg, uint64_t src, uint64_t dst);

/*
 * Whether arriving at `vaddr` from untraced code enters something: a function, a landing pad, or
 * code that the analysis did not reach. A return site or any other place inside a function does
 * not. The answer for an address never changes.
 */
bool cfg_is_entry(const struct cfg *cfg, uint64_t vaddr);

/* Whether no call can be named, as in a stripped static program, which leaves func empty. */
bool cfg_lacks_names(const struct cfg *cfg);

#endif
