/* Starting to decode in the middle of a trace. */
#ifndef DECODER_FOOTHOLD_H
#define DECODER_FOOTHOLD_H

#include "base/array.h"
#include "base/file.h"

/* A PSB, with addresses of 0; or the end of a packet that has left the flow at `ip`. */
struct foothold {
    size_t offset;
    uint64_t ip;
    uint64_t last_ip; /* against which the next address is compressed */
};
typedef ARRAY(struct foothold) foothold_list;

struct foothold_copy {
    struct bytes packets; /* the caller frees them */
    size_t origin, header_size, first_ip, n_added;
};

/* The packets from there up to `end`, with a PSB and a whole first address if they need them. */
struct foothold_copy foothold_copy(struct foothold from, const uint8_t *packets, size_t end);
/* Where an offset in the copy lies in the original. */
size_t foothold_offset(const struct foothold_copy *copy, size_t offset);

#endif
