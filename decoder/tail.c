#include "decoder/tail.h"

#include "decoder/foothold.h"
#include "decoder/packets.h"
#include "decoder/psb.h"
#include "decoder/reference.h"

#define FIRST_WINDOW 4096
#define WINDOW_GROWTH 8
#define LAST_WINDOW ((size_t)256 << 10)

/*
 * The last PSB or TIP.PGE before `limit`. The software tracer writes only one PSB, and may stay in
 * traced code for long. A TIP then does as well, since that tracer defers none.
 */
static struct foothold last_foothold(const uint8_t *packets, size_t size, size_t first_psb,
                                     size_t limit)
{
    struct packet_reader reader = {.at = packets + first_psb, .end = packets + size};
    struct foothold last = {.offset = first_psb};

    while (reader.at < packets + limit) {
        enum packet_kind kind = reader_next(&reader);
        size_t offset = (size_t)(reader.at - packets);

        if (kind == PACKET_ODD)
            reader.at = packets + psb_find(packets, size, offset + 1);
        else if (kind == PACKET_PSB)
            last = (struct foothold){.offset = offset - PSB_SIZE};
        else if (reader.last_ip != 0 &&
                 (kind == PACKET_PGE || (kind == PACKET_TIP && offset - last.offset > LAST_WINDOW)))
            last = (struct foothold){offset, reader.last_ip, reader.last_ip};
    }
    return last;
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
        struct bytes end = foothold_copy(last_foothold(packets, size, first_psb,
                                                       whole ? first_psb : size - window),
                                         packets, size)
                               .packets;
        struct verdict verdict = {0};

        ring.count = 0;
        reference_list(machine, space, end.data, end.size, &ring, &verdict);
        free(end.data);
        /* An error may come of the late start, as with a compressed return to an earlier call. */
        if (whole || window >= LAST_WINDOW ||
            (ring.count >= most && verdict.errors == verdict.unplaced))
            break;
    }
    size_t count = MIN(ring.count, most);

    for (size_t i = 0; i < count; i++)
        out[i] = ring.items[(ring.count - count + i) % most];
    free(ring.items);
    return count;
}
