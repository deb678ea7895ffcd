#include "decoder/packets.h"

#include "decoder/psb.h"

/* libipt refuses a longer CYC, whose count would not fit in 64 bits. */
#define CYC_MAX_SIZE 9

/* In a short TNT the highest 1 is a marker, the oldest branch follows it, and bit 0 is 0. */
#define TNT_COUNT(b)                                                                               \
    ((b)&1 ? 0 : ((b) >= 4) + ((b) >= 8) + ((b) >= 16) + ((b) >= 32) + ((b) >= 64) + ((b) >= 128))
#define MIRROR(b)                                                                                  \
    (((b)&2) << 4 | ((b)&4) << 2 | ((b)&8) | ((b)&16) >> 2 | ((b)&32) >> 4 | ((b)&64) >> 6)
#define TNT_1(b) {TNT_COUNT(b), MIRROR(b) >> (6 - TNT_COUNT(b))},
#define TNT_4(b) TNT_1(b) TNT_1((b) + 1) TNT_1((b) + 2) TNT_1((b) + 3)
#define TNT_16(b) TNT_4(b) TNT_4((b) + 4) TNT_4((b) + 8) TNT_4((b) + 12)
#define TNT_64(b) TNT_16(b) TNT_16((b) + 16) TNT_16((b) + 32) TNT_16((b) + 48)

const struct short_tnt short_tnts[256] = {TNT_64(0) TNT_64(64) TNT_64(128) TNT_64(192)};

static inline bool holds(struct packet_reader *reader, size_t size)
{
    if ((size_t)(reader->end - reader->at) >= size)
        return true;
    reader->at = reader->end;
    reader->cut = true;
    return false;
}

static inline enum packet_kind take(struct packet_reader *reader, size_t size,
                                    enum packet_kind kind)
{
    if (!holds(reader, size))
        return PACKET_END;
    reader->at += size;
    return kind;
}

static inline enum packet_kind read_ip(struct packet_reader *reader, enum packet_kind kind)
{
    unsigned compression = reader->at[0] >> 5;
    size_t size = ip_packet_size(reader->at[0]);
    uint64_t payload = 0;

    if (size == 0 || (compression == IP_SUPPRESSED && kind != PACKET_PGD))
        return PACKET_ODD;
    if (!holds(reader, size))
        return PACKET_END;
    if (reader->end - reader->at > 8)
        payload = load_u64(reader->at + 1);
    else
        memcpy(&payload, reader->at + 1, size - 1);
    reader->last_ip = ip_expand(reader->last_ip, compression, payload);
    reader->compression = compression;
    return take(reader, size, kind);
}

static inline enum packet_kind read_long_tnt(struct packet_reader *reader)
{
    if (!holds(reader, 8))
        return PACKET_END;
    uint64_t bits = load_u64(reader->at) >> 16;
    if (bits <= 1)
        return PACKET_ODD;
    reader->n_bits = (unsigned)(63 - __builtin_clzll(bits));
    bits = __builtin_bswap64(bits);
    bits = (bits & 0x0f0f0f0f0f0f0f0f) << 4 | (bits >> 4 & 0x0f0f0f0f0f0f0f0f);
    bits = (bits & 0x3333333333333333) << 2 | (bits >> 2 & 0x3333333333333333);
    bits = (bits & 0x5555555555555555) << 1 | (bits >> 1 & 0x5555555555555555);
    reader->bits = bits >> (64 - reader->n_bits);
    return take(reader, 8, PACKET_TNT);
}

static inline enum packet_kind read_tma(struct packet_reader *reader)
{
    if (!holds(reader, 7))
        return PACKET_END;
    bool reserved_bits = reader->at[4] != 0 || reader->at[6] > 1;
    if (reserved_bits || !reader->after_tsc)
        return PACKET_ODD;
    reader->after_tsc = false;
    return take(reader, 7, PACKET_SKIPPED);
}

static inline enum packet_kind read_extended(struct packet_reader *reader)
{
    if (!holds(reader, 2))
        return PACKET_END;
    switch (reader->at[1]) {
    case EXTENSION_PSB:
        if (!holds(reader, PSB_SIZE))
            return PACKET_END;
        if (memcmp(reader->at, PSB_BYTES, PSB_SIZE) != 0)
            return PACKET_ODD;
        reader->last_ip = 0;
        return take(reader, PSB_SIZE, PACKET_PSB);
    case EXTENSION_PSBEND:
        return take(reader, 2, PACKET_PSBEND);
    case EXTENSION_OVF:
        reader->last_ip = 0;
        return take(reader, 2, PACKET_OVF);
    case EXTENSION_CBR:
        if (holds(reader, 4) && reader->at[2] == 0)
            return PACKET_ODD; /* libipt refuses a ratio of 0 */
        return take(reader, 4, PACKET_CBR);
    case EXTENSION_PIP:
        return take(reader, 8, PACKET_CONTEXT);
    case EXTENSION_VMCS:
        return take(reader, 7, PACKET_CONTEXT);
    case EXTENSION_TNT:
        return read_long_tnt(reader);
    case EXTENSION_TMA:
        return read_tma(reader);
    default:
        return PACKET_ODD;
    }
}

static inline enum packet_kind read_mode(struct packet_reader *reader)
{
    enum {
        LEAF = 0xe0,
        EXEC = 0x00,
        TSX = 0x20,
        CS_L = 1,
        CS_D = 2,
        ABORT = 2
    };

    if (!holds(reader, 2))
        return PACKET_END;
    unsigned mode = reader->at[1];
    if ((mode & (LEAF | CS_L | CS_D)) == (EXEC | CS_L))
        return take(reader, 2, PACKET_MODE_64);
    if ((mode & LEAF) == TSX)
        return take(reader, 2, mode & ABORT ? PACKET_TSX_ABORT : PACKET_TSX);
    return PACKET_ODD;
}

static inline enum packet_kind read_cyc(struct packet_reader *reader)
{
    const uint8_t *at = reader->at;
    size_t size = 1;

    for (bool more = at[0] & 4; more; more = at[size++] & 1) {
        if (size == CYC_MAX_SIZE)
            return PACKET_ODD;
        if (!holds(reader, size + 1))
            return PACKET_END;
    }
    if (reader->skd007 && size == 2 && reader->end - at > 2 && at[1] == OPCODE_EXTENDED &&
        at[2] == EXTENSION_OVF)
        return PACKET_ODD;
    return take(reader, size, PACKET_SKIPPED);
}

static inline enum packet_kind read_packet(struct packet_reader *reader)
{
    unsigned opcode = reader->at[0];

    if (opcode == OPCODE_EXTENDED)
        return read_extended(reader);
    if (opcode == OPCODE_PAD)
        return take(reader, 1, PACKET_SKIPPED);
    if (opcode == OPCODE_MODE)
        return read_mode(reader);
    if (short_tnts[opcode].count > 0) {
        reader->n_bits = short_tnts[opcode].count;
        reader->bits = short_tnts[opcode].bits;
        return take(reader, 1, PACKET_TNT);
    }
    if ((opcode & 3) == 3)
        return read_cyc(reader);
    if (opcode == OPCODE_MTC)
        return take(reader, 2, PACKET_SKIPPED);
    if (opcode == OPCODE_TSC) {
        reader->after_tsc = true;
        return take(reader, 8, PACKET_SKIPPED);
    }
    switch (opcode & OPCODE_IP_MASK) {
    case OPCODE_TIP:
        return read_ip(reader, PACKET_TIP);
    case OPCODE_PGE:
        return read_ip(reader, PACKET_PGE);
    case OPCODE_PGD:
        return read_ip(reader, PACKET_PGD);
    case OPCODE_FUP:
        return read_ip(reader, PACKET_FUP);
    default:
        return PACKET_ODD;
    }
}

enum packet_kind reader_next(struct packet_reader *reader)
{
    while (reader->at < reader->end) {
        if (reader->end - reader->at > 16 && *reader->at == OPCODE_PAD)
            reader->at += count_padding(reader->at);
        enum packet_kind kind = read_packet(reader);
        if (kind != PACKET_SKIPPED)
            return kind;
    }
    return PACKET_END;
}
