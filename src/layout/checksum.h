/* The common checksum algorithms, and the search for the bytes that give a stored value. */
#ifndef LAYOUT_CHECKSUM_H
#define LAYOUT_CHECKSUM_H

#include "base/file.h"

enum checksum_family {
    CHECKSUM_CRC,
    CHECKSUM_FLETCHER, /* and Adler */
    CHECKSUM_SUM,
    CHECKSUM_XOR,
};

struct checksum {
    const char *name; /* files store it */
    enum checksum_family family;
    uint8_t width;    /* of the result, in bytes */
    uint8_t word;     /* the bytes in each term of a sum */
    bool high_first;  /* a CRC's bits, or the bytes of a sum's words */
    uint64_t divisor; /* a CRC's polynomial as catalogues give it; a modulus; or 0 to wrap */
    uint64_t init, final_xor;
};

/* Within each width, the likelier come first. */
extern const struct checksum checksums[];
extern const size_t checksum_count;

/* NULL for an unknown name, and for NULL. */
const struct checksum *checksum_named(const char *name);

uint64_t checksum_of(const struct checksum *algorithm, const uint8_t *data, size_t size);

/* Zeroes at either end change no sum, so a range may as well reach out to `first` and `last`. */
struct checksum_range {
    uint32_t first, start, end, last;
};

#define CHECKSUM_ANYWHERE UINT32_MAX

struct checksum_query {
    struct bytes input;
    uint64_t value;
    uint32_t covered;          /* an offset that the range must hold, or CHECKSUM_ANYWHERE */
    uint32_t field, field_end; /* ranges that touch this come first, and of those the longest */
};

/* Finds the best `most` ranges that give the value, in time linear in the input's size. */
size_t checksum_find(const struct checksum *algorithm, const struct checksum_query *query,
                     struct checksum_range *out, size_t most);

/* The first offset from `from` on that holds the CRC of some bytes just before it; or the size. */
size_t checksum_next_trailer(const struct checksum *crc, struct bytes input, size_t from);

#endif
