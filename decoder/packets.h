/* The fast engine's packet reader (Intel SDM volume 3, "Trace Packets and Data Types"). */
#ifndef DECODER_PACKETS_H
#define DECODER_PACKETS_H

#include <emmintrin.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* First bytes. The top three bits of the four that carry an IP say how it is compressed. */
enum opcode {
    OPCODE_PAD = 0x00,
    OPCODE_PGD = 0x01,
    OPCODE_EXTENDED = 0x02,
    OPCODE_TIP = 0x0d,
    OPCODE_PGE = 0x11,
    OPCODE_TSC = 0x19,
    OPCODE_FUP = 0x1d,
    OPCODE_MTC = 0x59,
    OPCODE_MODE = 0x99,
};
#define OPCODE_IP_MASK 0x1f
#define IP_SUPPRESSED 0
#define IP_SIGN_EXTENDED 3

/* Second bytes, after OPCODE_EXTENDED. */
enum extension {
    EXTENSION_CBR = 0x03,
    EXTENSION_PSBEND = 0x23,
    EXTENSION_PIP = 0x43,
    EXTENSION_TMA = 0x73,
    EXTENSION_PSB = 0x82,
    EXTENSION_TNT = 0xa3,
    EXTENSION_VMCS = 0xc8,
    EXTENSION_OVF = 0xf3,
};

enum packet_kind {
    PACKET_END,     /* of the trace, or a packet that the end cuts short */
    PACKET_ODD,     /* malformed or rare: libipt's business */
    PACKET_SKIPPED, /* padding or a time */
    PACKET_TNT,
    PACKET_TIP,
    PACKET_PGE,
    PACKET_PGD,
    PACKET_FUP,
    PACKET_PSB,
    PACKET_PSBEND,
    PACKET_OVF,
    PACKET_CBR,
    PACKET_CONTEXT, /* PIP or VMCS */
    PACKET_MODE_64,
    PACKET_TSX, /* MODE.TSX, but for an abort */
    PACKET_TSX_ABORT,
};

/* Copy it to look ahead. */
struct packet_reader {
    const uint8_t *at, *end;
    uint64_t last_ip;
    unsigned compression; /* of the last packet with an IP; only a PGD's may be IP_SUPPRESSED */
    unsigned n_bits;      /* of the last TNT */
    uint64_t bits;        /* the oldest is lowest */
    bool after_tsc;       /* libipt takes a TMA only then */
    bool skd007;          /* whether a CYC may have run into an OVF */
    bool cut;             /* the trace ends inside a packet */
};

/* Reads the next packet that is not skipped. */
enum packet_kind reader_next(struct packet_reader *reader);

/* The bits of each short TNT, by its byte. `count` is 0 for the other bytes. */
struct short_tnt {
    uint8_t count, bits;
};
extern const struct short_tnt short_tnts[256];

/* Reserved compressions have a size of 0. */
static inline unsigned ip_packet_size(unsigned opcode)
{
    const uint32_t sizes = 0x09077531; /* a digit for each compression, quicker than a table */

    return sizes >> (opcode >> 3 & 0x1c) & 0xf;
}

/* `payload` may hold anything above the packet's own bytes. */
static inline uint64_t ip_expand(uint64_t last_ip, unsigned compression, uint64_t payload)
{
    static const uint64_t masks[8] = {
        [1] = 0xffff, [2] = 0xffffffff, [4] = 0xffffffffffff, [6] = UINT64_MAX};

    if (compression == IP_SIGN_EXTENDED)
        return (uint64_t)((int64_t)(payload << 16) >> 16);
    return last_ip ^ ((last_ip ^ payload) & masks[compression]);
}

static inline uint64_t load_u64(const uint8_t *bytes)
{
    uint64_t value = 0;

    memcpy(&value, bytes, sizeof(value));
    return value;
}

/* How many of the 16 bytes at `at` are PAD before any other. */
static inline size_t count_padding(const uint8_t *at)
{
    __m128i is_pad = _mm_cmpeq_epi8(_mm_loadu_si128((const __m128i *)at), _mm_setzero_si128());

    return (size_t)__builtin_ctz(~(unsigned)_mm_movemask_epi8(is_pad));
}

#endif
