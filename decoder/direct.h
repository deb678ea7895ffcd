/* Where a direct branch goes. libipt does not tell, least of all if no code is known there. */
#ifndef DECODER_DIRECT_H
#define DECODER_DIRECT_H

#include <intel-pt.h>
#include <stdbool.h>
#include <string.h>

/* The first byte that is no prefix. */
static inline const uint8_t *direct_opcode(const struct pt_insn *insn)
{
    static const char prefixes[] = "\x26\x2e\x36\x3e\x64\x65\x66\x67\xf0\xf2\xf3";
    const uint8_t *at = insn->raw, *last = at + insn->size - 1;

    while (at < last && ((*at & 0xf0) == 0x40 || memchr(prefixes, *at, sizeof(prefixes) - 1)))
        at++;
    return at;
}

/* Whether it is a jump or a call that needs no packet: opcode 0xe8, 0xe9 or 0xeb. */
static inline bool direct_needs_no_packet(const struct pt_insn *insn)
{
    return (insn->iclass == ptic_jump || insn->iclass == ptic_call) &&
           (*direct_opcode(insn) & 0xfc) == 0xe8;
}

/* Of one of those, or of a conditional branch. */
static inline uint64_t direct_target(const struct pt_insn *branch)
{
    const uint8_t *end = branch->raw + branch->size;
    uint8_t opcode = *direct_opcode(branch);
    int32_t displacement = (end[-1] ^ 0x80) - 0x80;

    if (branch->size > sizeof(displacement) && (opcode == 0x0f || opcode == 0xe8 || opcode == 0xe9))
        memcpy(&displacement, end - sizeof(displacement), sizeof(displacement));
    return branch->ip + branch->size + (uint64_t)(int64_t)displacement;
}

#endif
