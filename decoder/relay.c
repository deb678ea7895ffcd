/*
 * Neither engine can take over the other's state, so their legs overlap, and each overlap is
 * decoded once more to be subtracted. What an engine misses for starting or stopping in mid-trace
 * then cancels out:
 *
 *     fast      start ----------- handover  x            psb ------------------->
 *     libipt           foothold ----------------------------------- end
 *     minus            foothold - handover               psb ------ end
 *
 * The fast engine gives up at x. If libipt finds an error there, its leg ends, and the fast engine
 * starts afresh at the next PSB, as libipt alone would.
 */
#include "decoder/relay.h"

#include "decoder/fast.h"
#include "decoder/psb.h"
#include "decoder/reference.h"

/* The fast engine notices trouble some bytes late, as it gathers TNT bits before it follows them.
 */
#define FIRST_MARGIN 32
#define GROWTH 8
/* How far libipt's leg reaches at first. The CPU's PSBs are closer together than that. */
#define FIRST_REACH ((size_t)128 << 10)
#define OVERLAP 128
/* An error this close to the end of a leg may come of the cut. */
#define END_ZONE 32
/* What starting libipt costs, in bytes that it could have read. */
#define LEG_COST 64
/* A CPU that compresses returns does so early in a trace. A later one is more likely damage. */
#define EARLY 4096

struct relay {
    struct walk_cache *cache;
    const uint8_t *packets;
    size_t size, libipt_left;
    struct verdict *verdict;
    struct hits *hits, excess; /* the second is taken from the first at the end */
    size_t sync;               /* the PSB from which libipt alone would have decoded on */
    size_t start;              /* of the fast engine's leg: that PSB, or a later one */
    size_t counted;            /* where the last of libipt's legs ended, or `start` */
    size_t handover;
    foothold_list footholds; /* from `sync` on, in order */
};

/* libipt's leg, and the start of the fast engine's next one if there is an overlap. */
struct detour {
    struct foothold from;
    size_t end;
    struct hits hits, lead_hits, overlap_hits;
    struct reference_leg libipt;
    struct reference_leg lead; /* the part of it before the handover */
    struct fast_leg overlap;   /* its `start` is the size of the trace if there is none */
};

static bool run_fast(struct relay *relay, struct fast_leg *leg, struct hits *hits)
{
    return fast_run(relay->cache, relay->packets, relay->size, leg, hits);
}

static void count_fast(struct relay *relay, const struct fast_leg *leg)
{
    relay->verdict->overflows += leg->overflows;
    if (leg->cut)
        relay->verdict->quality = TRACE_TRUNCATED;
}

/* Padding does not count: a buffer may end in pages of it. */
static size_t step_back(const struct relay *relay, size_t offset, size_t n_bytes)
{
    while (offset > relay->start && n_bytes > 0)
        n_bytes -= relay->packets[--offset] != 0;
    return offset;
}

/* Counts the fast engine's leg up to a little before `trouble`. */
static void hand_over(struct relay *relay, size_t trouble)
{
    relay->footholds.count = 0;
    array_push(&relay->footholds, (struct foothold){.offset = relay->sync});
    array_push(&relay->footholds, (struct foothold){.offset = relay->start});
    relay->handover = relay->start;
    for (size_t margin = FIRST_MARGIN;; margin *= GROWTH) {
        size_t stop = step_back(relay, trouble, margin);
        /* It must get as far as the last overlap, which stopped at an address. */
        struct fast_leg leg = {relay->start, MAX(stop, relay->counted), stop <= relay->counted,
                               .footholds = &relay->footholds};

        if (leg.stop == relay->start)
            return;
        if (run_fast(relay, &leg, relay->hits)) {
            count_fast(relay, &leg);
            relay->handover = leg.end;
            return;
        }
        relay->footholds.count = 2;
        if (stop <= relay->counted)
            return;
    }
}

static struct reference_leg run_libipt(struct relay *relay, struct foothold from, size_t end,
                                       struct hits *hits)
{
    struct foothold_copy copy = foothold_copy(from, relay->packets, end);
    struct reference_leg leg =
        reference_run_leg(relay->cache->machine, relay->cache->blocks.space, copy.packets.data,
                          copy.packets.size, end == relay->size, hits);
    uint64_t *offset = &leg.verdict.first_error_offset;

    *offset = leg.verdict.errors ? foothold_offset(&copy, *offset) : end;
    relay->libipt_left -= MIN(relay->libipt_left, *offset - from.offset + LEG_COST);
    free(copy.packets.data);
    return leg;
}

/* Ends the detour just after the first PSB in reach from which the fast engine gets on. */
static void choose_end(struct relay *relay, struct detour *detour, size_t from, size_t reach)
{
    size_t limit = from + MIN(reach, relay->size - from);

    hits_clear(&detour->overlap_hits);
    for (size_t psb = psb_find(relay->packets, limit, from); psb < limit;
         psb = psb_find(relay->packets, limit, psb + PSB_SIZE)) {
        detour->overlap =
            (struct fast_leg){.start = psb, .stop = psb + OVERLAP, .stops_at_address = true};
        if (!run_fast(relay, &detour->overlap, &detour->overlap_hits))
            continue;
        detour->end = detour->overlap.end;
        if (detour->end < relay->size)
            return;
        hits_clear(&detour->overlap_hits);
        break;
    }
    detour->overlap = (struct fast_leg){.start = relay->size};
    detour->end = limit;
}

/* The last foothold that lies `distance` or more before the handover, or else the first. */
static struct foothold foothold_before(const struct relay *relay, size_t distance)
{
    size_t i = relay->footholds.count - 1;

    while (i > 0 && relay->footholds.items[i].offset + distance > relay->handover)
        i--;
    return relay->footholds.items[i];
}

static bool is_settled(const struct relay *relay, const struct detour *detour)
{
    const struct reference_leg *libipt = &detour->libipt;

    if (detour->end == relay->size)
        return true;
    if (libipt->verdict.errors)
        return libipt->verdict.first_error_offset + END_ZONE <= detour->end;
    return detour->overlap.start < relay->size &&
           interrupted_equal(&libipt->interrupted, &detour->overlap.interrupted);
}

/* Lengthens libipt's leg at either end until its answer is sure. Fails if libipt's time is up. */
static bool find_detour(struct relay *relay, struct detour *detour, size_t trouble)
{
    size_t distance = 1, from = MAX(trouble, relay->start + 1), reach = FIRST_REACH;

    while (relay->libipt_left > 0) {
        detour->from = foothold_before(relay, distance);
        choose_end(relay, detour, MIN(from, relay->size), reach);
        if (detour->end - detour->from.offset > relay->libipt_left) {
            detour->end = detour->from.offset + relay->libipt_left;
            detour->overlap.start = relay->size;
        }
        if (detour->end <= relay->handover)
            break;
        hits_clear(&detour->hits);
        detour->libipt = run_libipt(relay, detour->from, detour->end, &detour->hits);
        hits_clear(&detour->lead_hits);
        detour->lead = detour->from.offset < relay->handover
                           ? run_libipt(relay, detour->from, relay->handover, &detour->lead_hits)
                           : (struct reference_leg){0};
        if ((detour->libipt.lacks_call || detour->lead.verdict.errors) &&
            detour->from.offset > relay->sync) {
            distance = (relay->handover - detour->from.offset + 1) * GROWTH;
        } else if (is_settled(relay, detour)) {
            return true;
        } else {
            from = MIN(detour->overlap.start + 1, detour->end);
            reach = MIN(reach * GROWTH, relay->size);
        }
    }
    return false;
}

static void start_afresh(struct relay *relay, size_t psb)
{
    relay->sync = relay->start = relay->counted = psb;
}

static void count_detour(struct relay *relay, const struct detour *detour)
{
    const struct verdict *found = &detour->libipt.verdict;
    struct verdict *verdict = relay->verdict;

    hits_add_all(relay->hits, &detour->hits);
    verdict_add(verdict, found);
    hits_add_all(&relay->excess, &detour->lead_hits);
    verdict->overflows -= detour->lead.verdict.overflows;
    if (found->errors) {
        start_afresh(relay, psb_after_error(relay->packets, relay->size, relay->sync,
                                            found->first_error_offset));
        return;
    }
    hits_add_all(&relay->excess, &detour->overlap_hits);
    verdict->overflows -= detour->overlap.overflows;
    relay->start = detour->overlap.start;
    relay->counted = detour->end;
}

/* An erratum at an overflow only widens the gap. Of other trouble we cannot tell what it means. */
static void skip(struct relay *relay, const struct fast_leg *failed)
{
    size_t psb = psb_find(relay->packets, relay->size, MAX(failed->end, relay->handover + 1));
    struct verdict loss = {.overflows = failed->at_overflow, .unread = psb - relay->handover};

    if (!failed->at_overflow) {
        loss.errors = 1;
        loss.first_error = "too much of the trace needs libipt";
        loss.first_error_offset = relay->handover;
    }
    verdict_add(relay->verdict, &loss);
    start_afresh(relay, psb);
}

/* Repeats a leg that has failed at a compressed return. Says whether it has got to the end now. */
static bool try_tracking_calls(struct relay *relay, struct fast_leg *leg)
{
    struct fast_leg again = {.start = leg->start, .stop = leg->stop};

    cache_track_calls(relay->cache, true);
    bool finished = run_fast(relay, &again, relay->hits);
    if (finished || again.end > leg->end + OVERLAP)
        *leg = again;
    else /* it was damage, which must not slow down later traces */
        cache_track_calls(relay->cache, false);
    return finished;
}

static void get_past(struct relay *relay, const struct fast_leg *failed)
{
    struct detour detour = {0};

    hand_over(relay, failed->end);
    if (find_detour(relay, &detour, failed->end)) {
        count_detour(relay, &detour);
        if (failed->wants_calls && !detour.libipt.verdict.errors)
            cache_track_calls(relay->cache, true);
    } else {
        skip(relay, failed);
    }
    hits_free(&detour.hits);
    hits_free(&detour.lead_hits);
    hits_free(&detour.overlap_hits);
}

bool relay_run(struct walk_cache *cache, const uint8_t *packets, size_t size, size_t libipt_limit,
               struct hits *hits, struct verdict *verdict)
{
    struct relay relay = {cache, packets, size, libipt_limit, verdict, .hits = hits};
    bool helped = false;

    for (start_afresh(&relay, verdict->skipped); relay.start < size; helped = true) {
        struct fast_leg leg = {.start = relay.start, .stop = SIZE_MAX};
        bool finished = run_fast(&relay, &leg, hits);

        if (!finished && leg.wants_calls && !helped && leg.end - leg.start < EARLY)
            finished = try_tracking_calls(&relay, &leg);
        if (finished) {
            count_fast(&relay, &leg);
            break;
        }
        get_past(&relay, &leg);
    }
    if (helped) {
        hits_subtract(hits, &relay.excess);
        hits_free(&relay.excess);
        array_free(&relay.footholds);
    }
    return helped;
}
