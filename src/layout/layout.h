/*
 * The fields of one input that depend on its other bytes: lengths, offsets and checksums. A layout
 * follows insertions and removals, and then puts the fields right. It runs nothing.
 */
#ifndef LAYOUT_LAYOUT_H
#define LAYOUT_LAYOUT_H

#include "base/array.h"
#include "base/file.h"

#define LAYOUT_MAX_FIELDS 512
#define LAYOUT_MAX_WIDTH 64

enum layout_role {
    LAYOUT_LENGTH,
    LAYOUT_OFFSET, /* the same, but what matters is where its span ends */
    LAYOUT_CHECKSUM,
    LAYOUT_OPAQUE, /* a checksum that only the program can compute; it has no span */
};

enum layout_encoding {
    LAYOUT_LITTLE_ENDIAN, /* also the bytes of a digest, as they are */
    LAYOUT_BIG_ENDIAN,
    LAYOUT_OCTAL,
    LAYOUT_DECIMAL,
    LAYOUT_HEX,
    LAYOUT_UPPER_HEX,
};

/* What a checksum that lies inside its own span counts as. */
enum layout_blank {
    LAYOUT_ZEROES,
    LAYOUT_SPACES, /* as in tar, where so do the NUL and the space after the digits */
};

struct layout_field {
    uint32_t at;
    uint32_t start, end; /* its span: the bytes that it counts or sums */
    uint32_t said;       /* a length's value when it was last right */
    uint32_t check;      /* the key of the check that tests a checksum; 0 for a theory */
    uint8_t role, encoding, blank;
    uint8_t width;     /* in bytes or digits */
    uint8_t algorithm; /* an index of `checksums` */
};

/* A zeroed one is empty. A checksum comes after those that lie in its span. */
struct input_layout {
    ARRAY(struct layout_field) fields;
};

enum mend_scope {
    MEND_NOTHING,
    MEND_CHECKSUMS,
    MEND_ALL,
};

static inline bool layout_is_size(const struct layout_field *field)
{
    return field->role <= LAYOUT_OFFSET;
}

void layout_free(struct input_layout *layout);
void layout_copy(struct input_layout *to, const struct input_layout *from);
/* Does nothing once the layout is full. */
void layout_add(struct input_layout *layout, struct layout_field field);
size_t layout_count(const struct input_layout *layout, enum layout_role role);
/* A field that has any of these bytes, or NULL. */
const struct layout_field *layout_field_at(const struct input_layout *layout, size_t at,
                                           size_t size);

/* The number in a field, which must lie in `data`. False if it has no digits of its radix. */
bool layout_load(const struct layout_field *field, const uint8_t *data, uint64_t *value);
/* Whether the field has the digits for this number. */
bool layout_can_hold(const struct layout_field *field, uint64_t value);
/* What does not fit is cut off. */
void layout_store(const struct layout_field *field, uint8_t *data, uint64_t value);
/* Overwrites a checksum with what it counts as, and returns how many bytes that takes. */
size_t layout_blank(const struct layout_field *field, struct bytes input);

/* The `removed` bytes at `at` have become `added` ones. Bytes added at a span's end join it. */
void layout_edit(struct input_layout *layout, size_t at, size_t removed, size_t added);
/* The input's bytes from `cut` on are now those of the input that `donor` describes. */
void layout_splice(struct input_layout *layout, size_t cut, const struct input_layout *donor);

/* A length with its span, and the checksum that goes with that. */
struct layout_record {
    size_t at, size;
};

struct layout_record layout_record_of(const struct input_layout *layout,
                                      const struct layout_field *length);
/* A record of the input that `from` describes has been put in front of `sibling`. */
void layout_insert_record(struct input_layout *layout, struct layout_record sibling,
                          const struct input_layout *from, struct layout_record record);

/* Rewrites the fields. A length that something else has overwritten stays as it is. */
void layout_mend(struct input_layout *layout, struct bytes input, enum mend_scope scope);
/* If a length has been overwritten, resizes its span to match, and says so. Mend afterwards. */
bool layout_obey_length(struct input_layout *layout, struct bytes *input, size_t max_size);
/* Drops the fields that are wrong in this input, which is left as it was. */
void layout_keep_right(struct input_layout *layout, struct bytes input);

#endif
