#include "decoder/tail.h"

#include "base/file.h"
#include "decoder/packets.h"
#include "decoder/psb.h"
#include "decoder/reference.h"

#define FIRST_WINDOW 4096
#define WINDOW_GROWTH 8

/* PSB, MODE.Exec for 64 bits, PSBEND, and the opcode of a TIP.PGE with a full IP. */
#define RESTART PSB_BYTES "\x99\x01\x02\x23\xd1"
#define RESTART_SIZE (sizeof(RESTART) - 1)

/*
 * A copy of the trace from its last PSB or TIP.PGE before `limit`. The software tracer writes only
 * one PSB, so a TIP.PGE is given one of its own.
 */
static struct bytes copy_end(const uint8_t *packets, size_t size, size_t first_psb, size_t limit)
{
    struct packet_reader reader = {.at = packets + first_psb, .end = packets + size};
    const uint8_t *start = reader.at;
    uint64_t ip = 0; /* of the TIP.PGE before `start`, if that is no PSB */

    while (reader.at < packets + limit) {
        enum packet_kind kind = reader_next(&reader);

        if (kind == PACKET_ODD) {
            size_t next = psb_find(packets, size, (size_t)(reader.at - packets) + 1);
            reader.at = packets + next;
        } else if (kind == PACKET_PSB || (kind == PACKET_PGE && reader.last_ip != 0)) {
            start = kind == PACKET_PSB ? reader.at - PSB_SIZE : reader.at;
            ip = reader.last_ip;
        }
    }
    size_t n_added = ip ? RESTART_SIZE + sizeof(ip) : 0, n_kept = (size_t)(reader.end - start);
    struct bytes copy = {mem_alloc(n_added + n_kept, 1), n_added + n_kept};

    if (ip) {
        memcpy(copy.data, RESTART, RESTART_SIZE);
        memcpy(copy.data + RESTART_SIZE, &ip, sizeof(ip));
    }
    memcpy(copy.data + n_added, start, n_kept);
    return copy;
}

size_t tail_branches(const struct machine *machine, struct space *space, const uint8_t *packets,
                     size_t size, struct transfer *out, size_t most)
{
    size_t first_psb = psb_find(packets, size, 0);

    if (first_psb == size || most == 0)
        return 0;
    struct branch_ring ring = {.items = mem_alloc(most, sizeof(*out)), .capacity = most};

    for (size_t window = FIRST_WINDOW;; window *= WINDOW_GROWTH) {
        bool whole = window >= size - first_psb;
        struct bytes end = copy_end(packets, size, first_psb, whole ? first_psb : size - window);
        struct verdict verdict = {0};

        ring.count = 0;
        reference_list(machine, space, end.data, end.size, &ring, &verdict);
        free(end.data);
        /* An error may come of the late start, as with a compressed return to an earlier call. */
        if (whole || (ring.count >= most && verdict.errors == verdict.unplaced))
            break;
    }
    size_t count = MIN(ring.count, most);

    for (size_t i = 0; i < count; i++)
        out[i] = ring.items[(ring.count - count + i) % most];
    free(ring.items);
    return count;
}
