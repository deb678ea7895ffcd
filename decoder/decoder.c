#include "decoder/decoder.h"

#include "decoder/fast.h"
#include "decoder/psb.h"
#include "decoder/reference.h"
#include "decoder/relay.h"
#include "decoder/tail.h"

struct decoder {
    struct machine machine;
    struct space space;
    struct walk_cache *cache;
    size_t libipt_limit;
    uint64_t fallbacks;
};

const char *trace_quality_name(enum trace_quality quality)
{
    static const char *const names[TRACE_QUALITY_COUNT] = {
        [TRACE_COMPLETE] = "complete",
        [TRACE_TRUNCATED] = "truncated",
        [TRACE_GAPPED] = "gapped",
        [TRACE_DESYNCED] = "desynced",
    };

    return names[quality];
}

void verdict_add(struct verdict *verdict, const struct verdict *later)
{
    if (verdict->errors == 0 && later->errors > 0) {
        verdict->first_error = later->first_error;
        verdict->first_error_offset = later->first_error_offset;
    }
    if (verdict->unplaced == 0)
        verdict->first_unplaced_ip = later->first_unplaced_ip;
    verdict->quality = MAX(verdict->quality, later->quality);
    verdict->overflows += later->overflows;
    verdict->errors += later->errors;
    verdict->unplaced += later->unplaced;
    verdict->unread += later->unread;
}

struct decoder *decoder_create(struct edge_table *table, const struct decoder_config *config)
{
    struct decoder *decoder = mem_alloc(1, sizeof(*decoder));

    machine_init(&decoder->machine, config);
    decoder->space.table = table;
    decoder->libipt_limit = config->libipt_limit ? config->libipt_limit : SIZE_MAX;
    decoder->cache = cache_create(&decoder->machine, &decoder->space, config->plain);
    return decoder;
}

void decoder_free(struct decoder *decoder)
{
    if (!decoder)
        return;
    cache_free(decoder->cache);
    space_free(&decoder->space);
    free(decoder);
}

int decoder_place(struct decoder *decoder, module_id module, uint64_t bias, bool counted,
                  struct error *err)
{
    size_t n_regions = decoder->space.regions.count;

    if (space_place(&decoder->space, module, bias, counted, err))
        return -1;
    if (decoder->space.regions.count != n_regions)
        cache_clear(decoder->cache);
    return 0;
}

struct verdict decoder_run(struct decoder *decoder, enum engine engine, const uint8_t *packets,
                           size_t size, struct hits *hits)
{
    struct verdict verdict = {.skipped = psb_find(packets, size, 0)};

    if (verdict.skipped == size) {
        verdict.errors = 1;
        verdict.first_error = "there is no PSB packet to start from";
    } else if (engine == ENGINE_LIBIPT || size > FAST_MAX_SIZE) {
        decoder->fallbacks += engine == ENGINE_FAST;
        reference_run(&decoder->machine, &decoder->space, packets, size, hits, &verdict);
    } else {
        decoder->fallbacks +=
            relay_run(decoder->cache, packets, size, decoder->libipt_limit, hits, &verdict);
    }
    if (verdict.errors > 0)
        verdict.quality = TRACE_DESYNCED;
    else if (verdict.overflows > 0)
        verdict.quality = MAX(verdict.quality, TRACE_GAPPED);
    hits->has_gaps |= verdict.overflows > 0;
    hits_reserve(hits, edge_table_count(decoder->space.table));
    return verdict;
}

size_t decoder_last_branches(struct decoder *decoder, const uint8_t *packets, size_t size,
                             struct transfer *out, size_t most)
{
    return tail_branches(&decoder->machine, &decoder->space, packets, size, out, most);
}

uint64_t decoder_fallbacks(const struct decoder *decoder)
{
    return decoder->fallbacks;
}
