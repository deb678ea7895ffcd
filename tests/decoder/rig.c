#include "tests/decoder/rig.h"

#include "tests/support/test.h"

uint64_t rig_seeds(uint64_t usual)
{
    const char *effort = getenv("DECODER_EFFORT");

    return usual * (effort ? MAX(strtoull(effort, NULL, 10), 1) : 1);
}

unsigned rig_random_features(uint64_t seed)
{
    uint64_t random = hash_mix(seed + 1);

    if (random >> 61 == 0)
        return WITH_SOFT_FORMS | WITH_FILTERS | WITH_INTERRUPTS | (random & WITH_ABRUPT_END);
    return random & (WITH_RARE_PACKETS - 1) & ~(unsigned)WITH_SOFT_FORMS;
}

static struct decoder *open_decoder(const struct rig *rig, bool plain)
{
    enum {
        SKYLAKE = 0x5e,
        APOLLO_LAKE = 0x5c,
        ICE_LAKE = 0x7e
    };
    struct address_range filters[PART_COUNT];
    struct decoder_config config = {filters, .cpu_family = 6, .plain = plain};
    bool filtered = rig->features & WITH_FILTERS;
    struct error err;

    config.cpu_model = rig->features & WITH_SKYLAKE_ERRATA       ? SKYLAKE
                       : rig->features & WITH_APOLLO_LAKE_ERRATA ? APOLLO_LAKE
                       : rig->seed % 2                           ? ICE_LAKE
                                                                 : 0;
    /* Only an exit with no IP needs the filters to be known. */
    for (enum part part = 0; part < PART_COUNT; part++) {
        uint64_t start = rig->program.parts[part].start;
        if (filtered && part != PART_OUTSIDE && (rig->features & WITH_SKL014))
            filters[config.n_filters++] =
                (struct address_range){start, start + rig->program.parts[part].code.count};
    }
    struct decoder *decoder = decoder_create(rig->table, &config);

    for (enum part part = 0; part < PART_COUNT; part++)
        if (part != PART_OUTSIDE || !filtered)
            assert_ok(decoder_place(decoder, part, rig->program.parts[part].start,
                                    part != PART_OUTSIDE, &err),
                      &err);
    return decoder;
}

void rig_open(struct rig *rig, uint64_t seed, unsigned features)
{
    struct error err;

    *rig = (struct rig){seed, features, .rng = {seed}};
    program_generate(&rig->program, &rig->rng);
    assert_ok(risky_list_load(NULL, &rig->risky, &err), &err);
    rig->table = edge_table_create(rig->risky);
    for (enum part part = 0; part < PART_COUNT; part++)
        edge_table_add_module(rig->table,
                              image_from_code("part", rig->program.parts[part].code.items,
                                              rig->program.parts[part].code.count));
    rig->decoder = open_decoder(rig, false);
    rig->plain = open_decoder(rig, true);
}

void rig_close(struct rig *rig)
{
    hits_free(&rig->hits);
    decoder_free(rig->plain);
    decoder_free(rig->decoder);
    edge_table_free(rig->table);
    risky_list_free(rig->risky);
    program_free(&rig->program);
}

struct verdict rig_decode(struct rig *rig, const uint8_t *packets, size_t size)
{
    struct decoder *const fast[] = {rig->decoder, rig->plain};
    uint8_t *exact = mem_copy(packets, size); /* so that ASan sees a read past the end */
    struct hits hits = {0};

    hits_clear(&rig->hits);
    struct verdict verdict = decoder_run(rig->decoder, ENGINE_LIBIPT, exact, size, &rig->hits);
    for (size_t i = 0; i < COUNT_OF(fast); i++) {
        uint64_t fallbacks = decoder_fallbacks(fast[i]);
        struct verdict other = decoder_run(fast[i], ENGINE_FAST, exact, size, &hits);
        bool same_verdict = other.quality == verdict.quality && other.errors == verdict.errors &&
                            other.overflows == verdict.overflows &&
                            other.skipped == verdict.skipped;

        if (rig->is_corrupt &&
            (decoder_fallbacks(fast[i]) > fallbacks || pt_library_version().minor > 0)) {
            rig->n_excused += !same_verdict || !hits_equal(&hits, &rig->hits);
        } else {
            rig_check(rig, same_verdict);
            rig_check(rig, hits_equal(&hits, &rig->hits));
        }
        hits_clear(&hits);
    }
    hits_free(&hits);
    free(exact);
    return verdict;
}

struct place rig_place(const struct rig *rig, const struct op *op)
{
    if (!op)
        return (struct place){MODULE_UNTRACED, 0};
    if (op->part == PART_OUTSIDE && (rig->features & WITH_FILTERS))
        return (struct place){MODULE_UNTRACED, op->ip};
    return (struct place){op->part, op->ip - rig->program.parts[op->part].start};
}

void rig_expect(struct rig *rig, const struct stream *stream, struct hits *expected)
{
    for (size_t i = 0; i < stream->steps.count; i++) {
        const struct step *step = &stream->steps.items[i];
        struct place src = rig_place(rig, step->src), dst = rig_place(rig, step->dst);
        bool enters = step->kind == STEP_ARRIVAL &&
                      cfg_is_entry(edge_table_cfg(rig->table, dst.module), dst.vaddr);

        if (step->kind != STEP_EDGE && !enters)
            continue;
        edge_id edge = edge_table_intern(rig->table, src.module, src.vaddr, dst.module, dst.vaddr);
        hits_reserve(expected, (size_t)edge + 1);
        hits_add(expected, edge, 1);
    }
}
