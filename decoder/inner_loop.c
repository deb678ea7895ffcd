/*
 * Each turn of a loop gathers the TNT bits up to the next packet with an address, and looks the two
 * up in the cache of paths. With the flow at 0x1000:
 *
 *     TNT 1  TNT 0  TNT 1    bits = 0b101, the oldest lowest
 *     TIP 0x2000             key = (0x1000, 0b101 under a marker and ENDING_TIP, 0x2000)
 *
 * If the key is known, its path's count goes up by one and the flow stands at 0x2000: no code is
 * read and no edge is touched. If not, flow_follow walks the code once, and adds the path with its
 * edges.
 */
#include "decoder/inner_loop.h"

#include <immintrin.h>

#define VECTOR __attribute__((target("avx2,bmi,bmi2,popcnt")))
#define INLINE static inline __attribute__((always_inline))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

/* No turn of a loop reads further than this, so one comparison a turn checks all its bounds. */
#define MARGIN 64

#define SIX_BYTE(opcode) ((opcode) | IP_SIGN_EXTENDED << 5)

/* The part of a flow that changes at every path, copied so that it can stay in registers. */
struct hot_state {
    uint64_t ip, bits;
    uint64_t enters; /* PATH_ENTERS or 0 */
    unsigned n_bits;
    size_t n_touched;
};

INLINE struct hot_state load(const struct flow *flow)
{
    return (struct hot_state){flow->ip, flow->bits, flow->enters ? PATH_ENTERS : 0, flow->n_bits,
                              flow->cache->paths.n_touched};
}

INLINE void store(const struct hot_state *hot, struct flow *flow)
{
    flow->ip = hot->ip;
    flow->bits = hot->bits;
    flow->enters = hot->enters != 0;
    flow->n_bits = hot->n_bits;
    flow->cache->paths.n_touched = hot->n_touched;
}

/*
 * flow_follow, with the common case inline. After a TIP the next look-up needs nothing from this
 * one, so the CPU overlaps their cache misses.
 */
INLINE bool follow(struct hot_state *hot, struct flow *flow, const struct path_cache *paths,
                   enum path_ending ending, uint64_t target)
{
    uint64_t shape = path_shape(hot->bits, hot->n_bits, ending) | hot->enters;
    struct cached_path *path = paths_slot(paths, hot->ip, shape, target, ending != ENDING_BITS);

    if (LIKELY(path->shape != 0 && !(path->body & PATH_INTRICATE))) {
        path_count(path, paths->touched, &hot->n_touched);
        flow->last = path;
        *hot = (struct hot_state){ending == ENDING_BITS ? path->target : target,
                                  .n_touched = hot->n_touched};
        return true;
    }
    store(hot, flow);
    bool followed = flow_follow(flow, ending, target);
    *hot = load(flow);
    return followed;
}

INLINE void enable(struct hot_state *hot, struct flow *flow, uint64_t ip)
{
    bool resumes =
        UNLIKELY(flow->interrupted.count > 0) && interrupted_resume(&flow->interrupted, ip);

    hot->ip = ip;
    hot->enters = resumes ? 0 : PATH_ENTERS;
}

/* Whether `opcode` starts a packet of this kind with an IP. */
INLINE bool carries_ip(unsigned opcode, enum opcode kind)
{
    return (opcode & OPCODE_IP_MASK) == kind && ip_packet_size(opcode) > 1;
}

INLINE uint64_t take_ip(const uint8_t **at, unsigned opcode, uint64_t last_ip)
{
    uint64_t payload = load_u64(*at + 1);

    *at += ip_packet_size(opcode);
    return ip_expand(last_ip, opcode >> 5, payload);
}

INLINE uint64_t take_six_byte_ip(const uint8_t **at)
{
    *at += 7;
    return ip_expand(0, IP_SIGN_EXTENDED, load_u64(*at - 6));
}

static const uint8_t *safe_end(const struct packet_reader *reader)
{
    return reader->end - reader->at > MARGIN ? reader->end - MARGIN : reader->at;
}

/* The TNT packets at the front of some bytes, and any padding among them. */
struct gathered {
    uint64_t bits;
    unsigned n_bits, size;
    unsigned n_last_bits; /* in the last of them */
    uint8_t next;         /* the opcode after them; if that is not known, one of their own */
};

typedef struct gathered gatherer(const uint8_t *at);

INLINE struct gathered gather_one(const uint8_t *at)
{
    struct short_tnt tnt = short_tnts[*at];

    return (struct gathered){tnt.bits, tnt.count, tnt.count > 0, tnt.count, *at};
}

VECTOR INLINE __m128i mirror_bytes(__m128i bytes)
{
    const __m128i nibbles = _mm_setr_epi8(0, 8, 4, 12, 2, 10, 6, 14, 1, 9, 5, 13, 3, 11, 7, 15);
    const __m128i low = _mm_set1_epi8(0x0f);

    return _mm_or_si128(_mm_shuffle_epi8(_mm_slli_epi16(nibbles, 4), _mm_and_si128(bytes, low)),
                        _mm_shuffle_epi8(nibbles, _mm_and_si128(_mm_srli_epi16(bytes, 4), low)));
}

VECTOR INLINE struct gathered gather_eight(const uint8_t *at)
{
    const uint64_t ones = 0x0101010101010101;
    uint64_t word = load_u64(at), unless_extended = word ^ ones * OPCODE_EXTENDED;
    /* Every other packet starts with an odd byte or, seldom, with OPCODE_EXTENDED. */
    uint64_t others = word & ones;
    uint64_t extended = (unless_extended - ones) & ~unless_extended & ones * 0x80;

    if (UNLIKELY(extended & (others - 1) & ~others)) {
        others |= extended >> 7;
        __asm__("" : "+r"(others)); /* a branch, so that the next load need not wait for the test */
    }
    unsigned shift = (unsigned)_tzcnt_u64(others);
    uint64_t packets = _bzhi_u64(word, shift);
    /* In a mirrored TNT the bits lie above the lowest 1, oldest first, and below the top bit. */
    __m128i mirrored = mirror_bytes(_mm_cvtsi64_si128((long long)packets));
    __m128i above = _mm_xor_si128(mirrored, _mm_sub_epi8(_mm_setzero_si128(), mirrored));
    uint64_t mask = (uint64_t)_mm_cvtsi128_si64(above) & ones * 0x7f;
    uint64_t last_mask = mask >> ((63 ^ __builtin_clzll(mask | 1)) & 56);

    return (struct gathered){_pext_u64((uint64_t)_mm_cvtsi128_si64(mirrored), mask),
                             (unsigned)_mm_popcnt_u64(mask), shift / 8,
                             (unsigned)_mm_popcnt_u64(last_mask), (uint8_t)(word >> shift % 64)};
}

/* Bit i of `is_tnt` says whether byte i is a TNT of one bit, and bit i of `taken` is that bit. */
INLINE struct gathered gather_singles(uint64_t is_tnt, uint64_t taken)
{
    unsigned count = (unsigned)__builtin_ctzll(~is_tnt);

    return (struct gathered){.bits = taken & ((UINT64_C(1) << count) - 1), count, count};
}

INLINE struct gathered gather_16_singles(const uint8_t *at)
{
    __m128i bytes = _mm_loadu_si128((const __m128i *)at);
    __m128i is_tnt = _mm_cmpeq_epi8(_mm_or_si128(bytes, _mm_set1_epi8(2)), _mm_set1_epi8(6));

    return gather_singles((uint32_t)_mm_movemask_epi8(is_tnt),
                          (uint32_t)_mm_movemask_epi8(_mm_slli_epi16(bytes, 6)));
}

VECTOR INLINE struct gathered gather_32_singles(const uint8_t *at)
{
    __m256i bytes = _mm256_loadu_si256((const __m256i *)at);
    __m256i is_tnt =
        _mm256_cmpeq_epi8(_mm256_or_si256(bytes, _mm256_set1_epi8(2)), _mm256_set1_epi8(6));

    return gather_singles((uint32_t)_mm256_movemask_epi8(is_tnt),
                          (uint32_t)_mm256_movemask_epi8(_mm256_slli_epi16(bytes, 6)));
}

/* flow_add_bits, inline. */
INLINE bool add_bits(struct hot_state *hot, struct flow *flow, const struct path_cache *paths,
                     struct gathered new)
{
    bool full =
        UNLIKELY(hot->n_bits + new.n_bits > flow->enough_bits) && hot->n_bits > 0 && new.n_bits > 0;

    if (full && !follow(hot, flow, paths, ENDING_BITS, 0))
        return false;
    hot->bits |= new.bits << hot->n_bits;
    hot->n_bits += new.n_bits;
    return true;
}

INLINE bool give_up(struct packet_reader *reader, const uint8_t *at)
{
    reader->at = at;
    return false;
}

INLINE bool hardware_loop(struct flow *flow, struct packet_reader *reader, gatherer *gather)
{
    const uint8_t *at = reader->at, *end = safe_end(reader);
    const struct path_cache *paths = &flow->cache->paths;
    struct hot_state hot = load(flow);
    uint64_t last_ip = reader->last_ip;

    while (at < end) {
        struct gathered new = gather(at);

        if (!add_bits(&hot, flow, paths, new))
            return give_up(reader, at);
        flow->n_last_bits = new.n_bits > 0 ? new.n_last_bits : flow->n_last_bits;
        at += new.size;
        unsigned opcode = new.next;

        if (carries_ip(opcode, OPCODE_TIP)) {
            last_ip = take_ip(&at, opcode, last_ip);
            if (!follow(&hot, flow, paths, ENDING_TIP, last_ip))
                return give_up(reader, at);
        } else if (carries_ip(opcode, OPCODE_PGD) || opcode == OPCODE_PGD) {
            bool has_ip = opcode != OPCODE_PGD;
            last_ip = take_ip(&at, opcode, last_ip);
            if (!follow(&hot, flow, paths, has_ip ? ENDING_PGD : ENDING_PGD_NO_IP,
                        has_ip ? last_ip : 0))
                return give_up(reader, at);
            at += count_padding(at);
            if (!carries_ip(*at, OPCODE_PGE)) {
                flow->enabled = false;
                break;
            }
            last_ip = take_ip(&at, *at, last_ip);
            enable(&hot, flow, last_ip);
        } else if (opcode == OPCODE_PAD) {
            at += count_padding(at);
        } else if ((opcode & 7) == 3) { /* a CYC of one byte */
            at++;
        } else if (opcode == OPCODE_MTC) {
            at += 2;
        } else if (short_tnts[opcode].count == 0) {
            break;
        }
    }
    store(&hot, flow);
    reader->at = at;
    reader->last_ip = last_ip;
    return true;
}

INLINE bool software_loop(struct flow *flow, struct packet_reader *reader, gatherer *gather)
{
    const uint8_t *at = reader->at, *end = safe_end(reader);
    const struct path_cache *paths = &flow->cache->paths;
    struct hot_state hot = load(flow);
    uint64_t last_ip = reader->last_ip;

    while (at < end) {
        struct gathered new = gather(at);

        if (!add_bits(&hot, flow, paths, new))
            return give_up(reader, at);
        at += new.size;
        if (*at == SIX_BYTE(OPCODE_TIP)) {
            last_ip = take_six_byte_ip(&at);
            if (!follow(&hot, flow, paths, ENDING_TIP, last_ip))
                return give_up(reader, at);
        } else if (*at == SIX_BYTE(OPCODE_PGD) && at[7] == SIX_BYTE(OPCODE_PGE)) {
            if (!follow(&hot, flow, paths, ENDING_PGD, take_six_byte_ip(&at)))
                return give_up(reader, at);
            last_ip = take_six_byte_ip(&at);
            enable(&hot, flow, last_ip);
        } else if (short_tnts[*at].count != 1) {
            break;
        }
    }
    store(&hot, flow);
    reader->at = at;
    reader->last_ip = last_ip;
    return true;
}

static bool hardware_plain(struct flow *flow, struct packet_reader *reader)
{
    return hardware_loop(flow, reader, gather_one);
}

VECTOR static bool hardware_vector(struct flow *flow, struct packet_reader *reader)
{
    return hardware_loop(flow, reader, gather_eight);
}

static bool software_plain(struct flow *flow, struct packet_reader *reader)
{
    return software_loop(flow, reader, gather_16_singles);
}

VECTOR static bool software_vector(struct flow *flow, struct packet_reader *reader)
{
    return software_loop(flow, reader, gather_32_singles);
}

struct inner_loops inner_loops_choose(bool plain)
{
    if (plain || !__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("bmi") ||
        !__builtin_cpu_supports("bmi2") || !__builtin_cpu_supports("popcnt"))
        return (struct inner_loops){hardware_plain, software_plain};
    /* Before Zen 3, PEXT is microcode that takes longer than the plain loop. */
    bool slow_pext = __builtin_cpu_is("amdfam15h") || __builtin_cpu_is("amdfam17h");

    return (struct inner_loops){slow_pext ? hardware_plain : hardware_vector, software_vector};
}
