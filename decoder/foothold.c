#include "decoder/foothold.h"

#include <intel-pt.h>

#include "decoder/packets.h"
#include "decoder/psb.h"

/* PSB, MODE.Exec for 64 bits, PSBEND, and the opcode of a TIP.PGE with a full IP. */
#define RESTART PSB_BYTES "\x99\x01\x02\x23\xd1"
#define RESTART_SIZE (sizeof(RESTART) - 1)

static bool has_ip(const struct pt_packet *packet)
{
    return (packet->type == ppt_tip || packet->type == ppt_tip_pge || packet->type == ppt_tip_pgd ||
            packet->type == ppt_fup) &&
           packet->payload.ip.ipc != pt_ipc_suppressed;
}

/* The offset of the first packet whose address depends on what came before; or `size`. */
static size_t find_first_ip(const uint8_t *packets, size_t size, struct pt_packet *packet)
{
    struct pt_config config = {
        .size = sizeof(config), .begin = (uint8_t *)packets, .end = (uint8_t *)packets + size};
    struct pt_packet_decoder *libipt = pt_pkt_alloc_decoder(&config);
    size_t offset = 0;

    if (!libipt)
        abort(); /* out of memory, as in base/memory.h */
    pt_pkt_sync_set(libipt, 0);
    while (offset < size) {
        if (pt_pkt_next(libipt, packet, sizeof(*packet)) < 0 || packet->type == ppt_psb ||
            packet->type == ppt_ovf)
            offset = size;
        else if (has_ip(packet))
            break;
        else
            offset += packet->size;
    }
    pt_pkt_free_decoder(libipt);
    return offset;
}

static void append(struct bytes *to, const void *bytes, size_t size)
{
    memcpy(to->data + to->size, bytes, size);
    to->size += size;
}

struct foothold_copy foothold_copy(struct foothold from, const uint8_t *packets, size_t end)
{
    const uint8_t *rest = packets + from.offset;
    size_t size = end - from.offset, first_ip = size;
    struct bytes copy = {mem_resize(NULL, RESTART_SIZE + 2 * sizeof(from.ip) + size, 1), 0};
    struct pt_packet packet;

    if (from.ip) {
        append(&copy, RESTART, RESTART_SIZE);
        append(&copy, &from.ip, sizeof(from.ip));
    }
    size_t header_size = copy.size;
    if (from.ip != from.last_ip && size > 0)
        first_ip = find_first_ip(rest, size, &packet);
    append(&copy, rest, first_ip);
    if (first_ip < size) {
        uint8_t opcode = (rest[first_ip] & OPCODE_IP_MASK) | pt_ipc_full << 5;
        uint64_t ip = ip_expand(from.last_ip, packet.payload.ip.ipc, packet.payload.ip.ip);

        append(&copy, &opcode, 1);
        append(&copy, &ip, sizeof(ip));
        append(&copy, rest + first_ip + packet.size, size - first_ip - packet.size);
    }
    return (struct foothold_copy){copy, from.offset, header_size, header_size + first_ip,
                                  copy.size - size};
}

size_t foothold_offset(const struct foothold_copy *copy, size_t offset)
{
    size_t n_added = offset > copy->first_ip ? copy->n_added : copy->header_size;

    return copy->origin + MAX(offset, n_added) - n_added;
}
