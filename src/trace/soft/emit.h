/* The few x86-64 instructions that the translator adds. None of them changes a flag. */
#ifndef TRACE_SOFT_EMIT_H
#define TRACE_SOFT_EMIT_H

#include <string.h>

#include "agent/soft/abi.h"

/* A place in the cache. Whoever makes one has checked that there is room. */
struct emitter {
    uint8_t *cache;
    uint32_t at;
};

static inline uint64_t cache_address(uint32_t offset)
{
    return CACHE_BASE + (uint64_t)offset;
}

static inline void emit_bytes(struct emitter *out, const void *bytes, size_t size)
{
    memcpy(out->cache + out->at, bytes, size);
    out->at += (uint32_t)size;
}

#define EMIT(out, ...)                                                                             \
    emit_bytes((out), (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}))

void emit_u32(struct emitter *out, uint32_t value);
void emit_u64(struct emitter *out, uint64_t value);
/* The last four bytes of an instruction that refers to `address` relative to its own end. */
void emit_relative(struct emitter *out, uint64_t address);
void emit_nops(struct emitter *out, unsigned size);

void emit_constant(struct emitter *out, enum reg reg, uint64_t value);
/* `field` is an offset in struct thread. */
void emit_save(struct emitter *out, enum reg reg, unsigned field);
void emit_load(struct emitter *out, enum reg reg, unsigned field);

#define ALWAYS (-1)
/*
 * A jump on an x86 condition code, or ALWAYS. Returns the place of its displacement, which
 * emit_retarget can change while the target runs.
 */
uint32_t emit_jump(struct emitter *out, int condition, uint64_t address);
void emit_retarget(uint8_t *cache, uint32_t site, uint64_t address);

/* Gives r11 to the trace, or back to the program. */
void emit_swap(struct emitter *out);
void emit_unswap(struct emitter *out);

/* These need r11 swapped. */
void emit_byte_packet(struct emitter *out, uint8_t packet);
void emit_ip_packet(struct emitter *out, enum ip_packet packet, uint64_t ip, enum reg scratch);

/* Calls the run-time system with `pc` as the thread's next_pc. */
void emit_pad_call(struct emitter *out, enum pad pad, uint64_t pc);
/* Goes to the program's address in rax. The program's own rax is in the first spill. */
void emit_lookup(struct emitter *out, enum pad table);

#endif
