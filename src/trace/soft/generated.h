/*
 * Code that may change at any time, such as a JIT's. Each of its translations starts by comparing
 * the program's memory with the bytes that it was made from.
 */
#ifndef TRACE_SOFT_GENERATED_H
#define TRACE_SOFT_GENERATED_H

#include "trace/soft/cache.h"

/* How many of the bytes at `pc` one comparison can vouch for: up to a branch or a store. */
size_t generated_extent(uint64_t pc, const uint8_t *bytes, size_t size);

/* Names these bytes at this address. */
uint64_t generated_version(uint64_t pc, const uint8_t *bytes, size_t size);

/* Emits code that falls through if they are still there, and otherwise asks the host. */
void generated_emit_check(struct code_cache *cache, uint64_t pc, const uint8_t *bytes, size_t size);

#endif
