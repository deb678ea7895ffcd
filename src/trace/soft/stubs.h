/* Where indirect branches land: a chain of stubs for each table entry, one stub for each target. */
#ifndef TRACE_SOFT_STUBS_H
#define TRACE_SOFT_STUBS_H

#include "trace/soft/translate.h"

/*
 * Translates `pc`, and makes the branches that look it up in `table` write their packet and go
 * there. Returns the translation's code.
 */
uint32_t stubs_add(struct code_cache *cache, const struct code_source *source, uint64_t pc,
                   enum pad table);

#endif
