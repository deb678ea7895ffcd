/* The code that a user names with --target: FUNCTION, MODULE+ADDRESS, or an address of the program.
 */
#ifndef RUN_PLACE_H
#define RUN_PLACE_H

#include "cfg/graph.h"

struct named_place {
    char *function; /* or NULL, and then the other two count */
    char *module;
    uint64_t vaddr;
};

struct named_place place_parse(const char *text, const char *program_path);
void place_free(struct named_place *place);

typedef ARRAY(uint32_t) block_list;

/* Appends its blocks in one module. A function that is only called there has its stub. */
void place_find(const struct named_place *place, const struct cfg *cfg, block_list *out);

#endif
