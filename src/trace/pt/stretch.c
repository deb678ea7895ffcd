#include "trace/pt/stretch.h"

#include <intel-pt.h>
#include <string.h>

#define OPCODE_TIP_PGD 0x01
#define OPCODE_TIP_PGE 0x11

/* Intel SDM vol. 3C, "IP Compression". */
static uint64_t expand_ip(uint64_t last_ip, struct pt_packet_ip packet)
{
    switch (packet.ipc) {
    case pt_ipc_suppressed:
        break;
    case pt_ipc_update_16:
        return (last_ip & ~0xffffULL) | packet.ip;
    case pt_ipc_update_32:
        return (last_ip & ~0xffffffffULL) | packet.ip;
    case pt_ipc_update_48:
        return (last_ip & ~0xffffffffffffULL) | packet.ip;
    case pt_ipc_sext_48:
        return packet.ip >> 47 ? packet.ip | ~0xffffffffffffULL : packet.ip;
    case pt_ipc_full:
        return packet.ip;
    }
    return last_ip;
}

static bool has_ip(const struct pt_packet *packet)
{
    return (packet->type == ppt_tip || packet->type == ppt_tip_pge || packet->type == ppt_tip_pgd ||
            packet->type == ppt_fup) &&
           packet->payload.ip.ipc != pt_ipc_suppressed;
}

static bool is_compressed(struct pt_packet_ip packet)
{
    return packet.ipc != pt_ipc_sext_48 && packet.ipc != pt_ipc_full;
}

struct scanner scanner_open(const uint8_t *packets, size_t size, uint64_t last_ip)
{
    struct pt_config config = {
        .size = sizeof(config),
        .begin = (uint8_t *)packets, /* only libipt's encoder writes there */
        .end = (uint8_t *)packets + size,
    };
    struct scanner scanner = {pt_pkt_alloc_decoder(&config), .size = size, .last_ip = last_ip};

    if (!scanner.decoder)
        abort(); /* out of memory, as in base/memory.h */
    pt_pkt_sync_set(scanner.decoder, 0);
    return scanner;
}

void scanner_close(struct scanner *scanner)
{
    pt_pkt_free_decoder(scanner->decoder);
}

/* Reads the packet at the offset, and follows its address. The caller moves the offset on. */
static bool read_packet(struct scanner *scanner, struct pt_packet *packet)
{
    if (pt_pkt_next(scanner->decoder, packet, sizeof(*packet)) < 0)
        return false;
    if (packet->type == ppt_psb || packet->type == ppt_ovf)
        scanner->last_ip = 0;
    if (has_ip(packet))
        scanner->last_ip = expand_ip(scanner->last_ip, packet->payload.ip);
    return true;
}

static struct stretch scan(struct scanner *scanner, bool only_to_first_ip)
{
    struct stretch stretch = {.start = scanner->offset, .ip_before = scanner->last_ip};
    struct pt_packet packet = {0};
    bool after_psb = false;

    while (packet.type != ppt_tip_pgd && !(only_to_first_ip && stretch.first_ip_size)) {
        if (!read_packet(scanner, &packet)) {
            scanner->offset = scanner->size;
            break;
        }
        after_psb |= packet.type == ppt_psb || packet.type == ppt_ovf;
        if (has_ip(&packet) && stretch.first_ip_size == 0) {
            stretch.first_ip_at = scanner->offset;
            stretch.first_ip_size = packet.size;
            stretch.first_ip = scanner->last_ip;
            stretch.needs_last_ip = !after_psb && is_compressed(packet.payload.ip);
        }
        if (packet.type == ppt_fup)
            stretch.interrupted_ip = scanner->last_ip;
        else if (packet.type == ppt_psbend || packet.type == ppt_tip || packet.type == ppt_tnt_8)
            stretch.interrupted_ip = 0;
        scanner->offset += packet.size;
    }
    stretch.end = scanner->offset;
    return stretch;
}

struct stretch scanner_next(struct scanner *scanner)
{
    return scan(scanner, false);
}

static void append(byte_array *stream, const void *bytes, size_t size)
{
    array_reserve(stream, stream->count + size);
    memcpy(stream->items + stream->count, bytes, size);
    stream->count += size;
}

void stretch_begin_stream(byte_array *stream)
{
    /* PSB, MODE.Exec for 64-bit code, PSBEND. */
    static const uint8_t header[] = {2, 0x82, 2, 0x82, 2, 0x82, 2,    0x82, 2, 0x82,
                                     2, 0x82, 2, 0x82, 2, 0x82, 0x99, 1,    2, 0x23};

    stream->count = 0;
    append(stream, header, sizeof(header));
}

static void append_full_ip(byte_array *stream, uint8_t first_byte, uint64_t ip)
{
    uint8_t opcode = (first_byte & 0x1f) | pt_ipc_full << 5;

    append(stream, &opcode, 1);
    append(stream, &ip, sizeof(ip));
}

void stretch_append(byte_array *stream, const uint8_t *packets, struct stretch stretch)
{
    if (stretch.first_ip_size) {
        append(stream, packets + stretch.start, stretch.first_ip_at - stretch.start);
        append_full_ip(stream, packets[stretch.first_ip_at], stretch.first_ip);
        stretch.start = stretch.first_ip_at + stretch.first_ip_size;
    }
    append(stream, packets + stretch.start, stretch.end - stretch.start);
}

void stretch_append_known(byte_array *stream, const uint8_t *packets, struct stretch stretch,
                          const struct process_space *space)
{
    const uint8_t *start = packets + stretch.start;
    struct scanner scanner = scanner_open(start, stretch.end - stretch.start, stretch.ip_before);
    struct pt_packet packet;
    bool hidden = false;

    for (; read_packet(&scanner, &packet); scanner.offset += packet.size) {
        const uint8_t *bytes = start + scanner.offset;
        bool was_hidden = hidden;
        if (has_ip(&packet) && (packet.type == ppt_tip || packet.type == ppt_tip_pge))
            hidden = space_is_generated(space, scanner.last_ip);

        if (hidden != was_hidden && packet.type == ppt_tip)
            append_full_ip(stream, hidden ? OPCODE_TIP_PGD : OPCODE_TIP_PGE, scanner.last_ip);
        else if (!hidden && has_ip(&packet))
            append_full_ip(stream, bytes[0], scanner.last_ip);
        else if (!hidden || packet.type == ppt_ovf)
            append(stream, bytes, packet.size);
    }
    append(stream, start + scanner.offset, scanner.size - scanner.offset);
    scanner_close(&scanner);
}

static uint64_t last_ip_of(const byte_array *packets)
{
    struct scanner scanner = scanner_open(packets->items, packets->count, 0);
    uint64_t last_psb = 0;

    pt_pkt_sync_set(scanner.decoder, packets->count);
    if (pt_pkt_sync_backward(scanner.decoder) == 0)
        pt_pkt_get_sync_offset(scanner.decoder, &last_psb);
    pt_pkt_sync_set(scanner.decoder, last_psb);
    for (scanner.offset = last_psb; scanner.offset < scanner.size;)
        scanner_next(&scanner);
    scanner_close(&scanner);
    return scanner.last_ip;
}

static struct stretch up_to_first_ip(const byte_array *packets, uint64_t last_ip)
{
    struct scanner scanner = scanner_open(packets->items, packets->count, last_ip);
    struct stretch stretch = scan(&scanner, true);

    scanner_close(&scanner);
    return stretch;
}

bool stretch_continue(byte_array *stream, const byte_array *before, const byte_array *packets)
{
    struct stretch whole = up_to_first_ip(packets, 0);

    /* Rare, and slow: a run mostly starts far from where the last one ended. */
    if (whole.needs_last_ip)
        whole = up_to_first_ip(packets, last_ip_of(before));
    whole.end = packets->count;
    stretch_begin_stream(stream);
    stretch_append(stream, packets->items, whole);
    return whole.first_ip_size > 0;
}
