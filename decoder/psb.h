/* Finding the places where decoding can start. */
#ifndef DECODER_PSB_H
#define DECODER_PSB_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define PSB_BYTES "\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82"
#define PSB_SIZE 16

/*
 * The offset of the first PSB from `from` on, or `size`. libipt's own search finds the same one,
 * but can read a byte past the end.
 */
static inline size_t psb_find(const uint8_t *packets, size_t size, size_t from)
{
    if (from > size || size - from < PSB_SIZE)
        return size;
    const uint8_t *found = packets + from;

    /* Most traces start with one, and memmem is slow to set up. */
    if (memcmp(found, PSB_BYTES, PSB_SIZE) != 0)
        found = memmem(found, size - from, PSB_BYTES, PSB_SIZE);
    if (!found)
        return size;
    size_t offset = (size_t)(found - packets);
    /* The payload before a PSB may end in the same pattern: the packet is the last 16 bytes. */
    while (size - offset >= PSB_SIZE + 2 && memcmp(packets + offset + PSB_SIZE, PSB_BYTES, 2) == 0)
        offset += 2;
    return offset;
}

/*
 * Where to go on after an error at `offset`, in decoding that began at `psb`. The packet that
 * failed may have swallowed the start of a PSB.
 */
static inline size_t psb_after_error(const uint8_t *packets, size_t size, size_t psb, size_t offset)
{
    return psb_find(packets, size, offset > psb + PSB_SIZE ? offset - (PSB_SIZE - 1) : psb + 1);
}

#endif
