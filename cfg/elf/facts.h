/* What an ELF file's tables say about its code. Any of them may be absent, or wrong. */
#ifndef CFG_ELF_FACTS_H
#define CFG_ELF_FACTS_H

#include "base/array.h"
#include "cfg/elf/image.h"

/* No list below grows past this, whatever the file claims. */
#define FACTS_MAX_ITEMS (1U << 22)

#define facts_add(array, ...)                                                                      \
    ((array)->count < FACTS_MAX_ITEMS ? (void)array_push((array), __VA_ARGS__) : (void)0)

/* The addresses of one function or cold part. */
struct extent {
    uint64_t start, end;
    bool mid_frame; /* it starts with a stack frame in place, so nothing can call it */
};

struct symbol {
    uint64_t vaddr;
    const char *name;
};

/* An entry of the GOT. */
struct slot {
    uint64_t vaddr;
    const char *name; /* NULL for IRELATIVE */
    uint64_t local;   /* the definition or the resolver in this module, or 0 */
    bool is_function, for_plt;
};

/* A relocated pointer to code. */
struct pointer {
    uint64_t place, target;
};

/* An exception from a call in [start, end) continues at `pad`. */
struct try_range {
    uint64_t start, end, pad;
};

struct facts {
    ARRAY(struct extent) text;    /* where to look for code that nothing points to */
    ARRAY(struct extent) extents; /* sorted */
    ARRAY(struct symbol) symbols; /* sorted; at one address, the plainest name comes first */
    ARRAY(struct slot) slots;
    ARRAY(struct pointer) pointers;
    ARRAY(struct try_range) tries;
    ARRAY(uint64_t) entries; /* the entry point, constructors and destructors */
    char *dynamic_names, *static_names, *go_table;
    struct extent sealed; /* data that is read-only once it has been relocated */
    bool is_dump;         /* pages from memory, whose code may branch to pages that are missing */
};

void facts_read(struct facts *facts, const struct image *image);
void facts_free(struct facts *facts);

/* The extent that holds `vaddr`, or NULL. */
const struct extent *facts_extent(const struct facts *facts, uint64_t vaddr);
/* The name of the function that starts at `vaddr`, or NULL. */
const char *facts_name(const struct facts *facts, uint64_t vaddr);

bool facts_starts_function(const struct facts *facts, uint64_t vaddr);
/* The code to which the relocated pointer at `place` points, or 0. */
uint64_t facts_pointer(const struct facts *facts, uint64_t place);
/* The same, if the program cannot change that pointer. */
uint64_t facts_fixed_pointer(const struct facts *facts, uint64_t place);

/* Whether a symbol is such as parse.cold or parse.cold.3. */
bool is_cold_name(const char *name);

#endif
