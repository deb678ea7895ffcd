/*
 * Each function here takes one packet, with those that belong to it, and does what libipt's query
 * and instruction decoders would. It returns false for any order of packets that it does not know.
 */
#include "decoder/fast.h"

#include "decoder/inner_loop.h"

/* So near to where it must stop, a leg goes packet by packet, and so passes every foothold. */
#define CAREFUL_BYTES 1024
#define TNT_FOOTHOLD_BYTES 16
/* The packets that an erratum adds after an OVF come within so many bytes. */
#define OVERFLOW_ZONE 64
/* libipt's queue for the events of one PSB+ or one TIP. */
#define MAX_QUEUED_EVENTS 6

struct pass {
    struct flow flow;
    struct packet_reader reader;
    const struct pt_errata *errata;
    bool mode_known;    /* libipt reads no instruction before a MODE.Exec */
    bool mode_pending;  /* a MODE.Exec waits for its TIP.PGE */
    bool from_hardware; /* a packet was not of the software tracer's forms */
    bool ended;
    uint32_t overflows;
    const uint8_t *last_overflow;
    enum packet_kind last_kind; /* with which take_packet last began */
};

struct walk_cache *cache_create(const struct machine *machine, struct space *space, bool plain)
{
    struct walk_cache *cache = mem_alloc(1, sizeof(*cache));

    cache->machine = machine;
    cache->plain = plain;
    blocks_init(&cache->blocks, space);
    paths_init(&cache->paths);
    return cache;
}

void cache_free(struct walk_cache *cache)
{
    if (!cache)
        return;
    blocks_free(&cache->blocks);
    paths_free(&cache->paths);
    free(cache);
}

void cache_clear(struct walk_cache *cache)
{
    blocks_clear(&cache->blocks);
    paths_clear(&cache->paths);
}

/* libipt takes an event only once the bits before it are used up. */
static bool use_up_bits(struct pass *pass)
{
    return pass->flow.n_bits == 0 || flow_follow(&pass->flow, ENDING_BITS, 0);
}

static bool take_end(struct pass *pass)
{
    if (pass->flow.n_bits > 0 && !flow_follow(&pass->flow, ENDING_TRACE, 0))
        return false;
    flow_drop_pending(&pass->flow);
    pass->ended = true;
    return true;
}

/* Tracing is on at `ip`, and was before: this is no entry. */
static bool pick_up_at(struct pass *pass, uint64_t ip)
{
    pass->flow.ip = ip;
    pass->flow.enabled = true;
    return pass->mode_known;
}

static bool take_pge(struct pass *pass)
{
    pass->mode_known |= pass->mode_pending;
    pass->mode_pending = false;
    pass->flow.last = NULL;
    pass->flow.enters = !interrupted_resume(&pass->flow.interrupted, pass->reader.last_ip);
    return pick_up_at(pass, pass->reader.last_ip);
}

static bool is_status(enum packet_kind kind)
{
    return kind == PACKET_CBR || kind == PACKET_CONTEXT || kind == PACKET_MODE_64 ||
           kind == PACKET_TSX;
}

/* Erratum BDM70: a PSB+ just before a TIP.PGE may have a FUP, though tracing is off. */
static bool pge_follows(struct packet_reader ahead)
{
    enum packet_kind kind = PACKET_END;

    do
        kind = reader_next(&ahead);
    while (is_status(kind) || kind == PACKET_PSBEND);
    return kind == PACKET_PGE;
}

struct psb_header {
    unsigned n_events, n_fups;
    bool binds_to_ip; /* some event is one that libipt gives only at the FUP's address */
    bool has_mode;
};

/* Returns the kind of the packet that ends it, which should be PACKET_PSBEND. */
static enum packet_kind read_header(struct pass *pass, struct psb_header *header)
{
    for (;;) {
        enum packet_kind kind = reader_next(&pass->reader);

        if (kind == PACKET_FUP && header->n_fups == 0) {
            if (!pass->flow.enabled && pge_follows(pass->reader))
                pass->reader.last_ip = 0;
            else
                header->n_fups++;
        } else if (is_status(kind) && header->n_events++ < MAX_QUEUED_EVENTS) {
            header->binds_to_ip |= kind != PACKET_CBR;
            header->has_mode |= kind == PACKET_MODE_64;
        } else {
            return kind;
        }
    }
}

static bool take_psb(struct pass *pass, bool is_first)
{
    struct psb_header header = {0};
    enum packet_kind last = read_header(pass, &header);
    uint64_t ip = pass->reader.last_ip;

    if (last == PACKET_OVF)
        pass->last_overflow = pass->reader.at;
    if (last != PACKET_PSBEND)
        return last == PACKET_END && take_end(pass);
    pass->mode_known |= header.has_mode;
    if (!pass->flow.enabled)
        return header.n_fups == 0 || (is_first && pick_up_at(pass, ip));
    if (header.n_fups == 0) /* which says that tracing is off: an error since libipt 2.1 */
        return false;
    if (header.binds_to_ip)
        return flow_follow(&pass->flow, ENDING_FUP, ip);
    return use_up_bits(pass);
}

/* Erratum SKD010 may swallow the FUP after an OVF, unless what follows shows tracing to be off. */
static bool may_lack_fup(const struct pass *pass)
{
    struct packet_reader ahead = pass->reader;
    enum packet_kind kind = PACKET_END;

    if (!pass->errata->skd010)
        return false;
    do
        kind = reader_next(&ahead);
    while (is_status(kind));
    if (kind != PACKET_PSB)
        return kind != PACKET_PGE && kind != PACKET_END;
    do
        kind = reader_next(&ahead);
    while (is_status(kind));
    return kind != PACKET_PSBEND;
}

static bool take_overflow(struct pass *pass)
{
    struct flow *flow = &pass->flow;
    struct packet_reader ahead = pass->reader;
    enum packet_kind kind = PACKET_END;

    if (!use_up_bits(pass))
        return false;
    flow_drop_pending(flow);
    flow->interrupted.count = 0;
    flow->enabled = pass->mode_pending = false;
    pass->overflows++;
    pass->last_overflow = pass->reader.at;
    do
        kind = reader_next(&ahead);
    while (kind == PACKET_CBR);
    if (kind == PACKET_FUP) {
        pass->reader = ahead;
        return !pass->errata->apl12 && pick_up_at(pass, ahead.last_ip);
    }
    /* Erratum APL11 adds a TIP.PGD, which libipt skips whole. */
    if (kind == PACKET_PGD && !pass->errata->skd010) {
        ahead.last_ip = 0;
        pass->reader = ahead;
        return true;
    }
    return kind != PACKET_PSBEND && !may_lack_fup(pass);
}

/* An interrupt or a fault: FUP, perhaps the new context, then TIP or TIP.PGD. */
static bool take_interrupt(struct pass *pass)
{
    struct flow *flow = &pass->flow;
    struct blocks *blocks = &flow->cache->blocks;
    uint64_t ip = pass->reader.last_ip;
    enum packet_kind kind = reader_next(&pass->reader);
    bool has_mode = false;

    for (unsigned n_events = 1; is_status(kind) && kind != PACKET_TSX; n_events++) {
        if (n_events == MAX_QUEUED_EVENTS || !use_up_bits(pass))
            return false;
        has_mode |= kind == PACKET_MODE_64;
        kind = reader_next(&pass->reader);
    }
    if (kind == PACKET_END)
        return take_end(pass);
    if (kind == PACKET_OVF)
        return take_overflow(pass);
    if ((kind != PACKET_TIP && (kind != PACKET_PGD || has_mode)) ||
        !flow_follow(flow, ENDING_FUP, ip))
        return false;
    flow->last = NULL;
    interrupted_add(&flow->interrupted, blocks->space, ip);
    if (kind == PACKET_TIP) {
        interrupted_resume(&flow->interrupted, pass->reader.last_ip);
        return pick_up_at(pass, pass->reader.last_ip);
    }
    flow->enabled = false;
    if (!pass->errata->skd022)
        return true;
    /* Erratum SKD022 concerns a VM entry at `ip`. */
    block_id block = blocks_at(blocks, ip);
    return !blocks->all.items[block].privileged;
}

/* MODE.TSX takes the next FUP for its address. An abort's FUP then starts an interrupt. */
static bool take_transaction(struct pass *pass, bool aborts)
{
    enum packet_kind kind = reader_next(&pass->reader);

    if (kind == PACKET_END)
        return use_up_bits(pass) && take_end(pass);
    if (kind != PACKET_FUP || (aborts && pass->errata->bdm64))
        return false;
    return flow_follow(&pass->flow, ENDING_FUP, pass->reader.last_ip) &&
           (!aborts || take_interrupt(pass));
}

/* A far branch may write a PIP or a VMCS, and a MODE.Exec, before its TIP. */
static bool take_far_branch(struct pass *pass, enum packet_kind kind)
{
    enum path_ending ending = kind == PACKET_CONTEXT ? ENDING_FAR_TIP : ENDING_TIP;

    if (!use_up_bits(pass))
        return false;
    if (kind == PACKET_CONTEXT)
        kind = reader_next(&pass->reader);
    if (kind == PACKET_MODE_64)
        kind = reader_next(&pass->reader);
    if (kind == PACKET_END && ending == ENDING_TIP)
        return take_end(pass);
    return kind == PACKET_TIP && flow_follow(&pass->flow, ending, pass->reader.last_ip);
}

static bool take_while_enabled(struct pass *pass, enum packet_kind kind)
{
    struct flow *flow = &pass->flow;

    switch (kind) {
    case PACKET_TNT:
        pass->from_hardware |= pass->reader.n_bits > 1;
        return flow_add_bits(flow, pass->reader.bits, pass->reader.n_bits);
    case PACKET_TIP:
        pass->from_hardware |= pass->reader.compression != IP_SIGN_EXTENDED;
        return flow_follow(flow, ENDING_TIP, pass->reader.last_ip);
    case PACKET_PGD:
        flow->enabled = false;
        if (pass->reader.compression == IP_SUPPRESSED)
            return flow_follow(flow, ENDING_PGD_NO_IP, 0);
        return flow_follow(flow, ENDING_PGD, pass->reader.last_ip);
    case PACKET_FUP:
        return take_interrupt(pass);
    case PACKET_CBR:
        return use_up_bits(pass);
    case PACKET_CONTEXT:
    case PACKET_MODE_64:
        return take_far_branch(pass, kind);
    case PACKET_TSX:
    case PACKET_TSX_ABORT:
        return take_transaction(pass, kind == PACKET_TSX_ABORT);
    default:
        return false;
    }
}

static bool take_while_disabled(struct pass *pass, enum packet_kind kind)
{
    if (kind == PACKET_PGE)
        return take_pge(pass);
    if (kind == PACKET_MODE_64) {
        bool is_first = !pass->mode_pending;
        pass->mode_pending = true;
        return is_first;
    }
    return is_status(kind) || kind == PACKET_TSX_ABORT;
}

static bool take_packet(struct pass *pass)
{
    enum packet_kind kind = pass->last_kind = reader_next(&pass->reader);

    if (kind == PACKET_PSB)
        return take_psb(pass, false);
    if (kind == PACKET_OVF)
        return take_overflow(pass);
    if (kind == PACKET_END)
        return take_end(pass);
    return pass->flow.enabled ? take_while_enabled(pass, kind) : take_while_disabled(pass, kind);
}

static bool take_common_packets(struct pass *pass, struct inner_loops loops, const uint8_t *limit)
{
    struct packet_reader *reader = &pass->reader;
    const uint8_t *end = reader->end;

    if (!pass->flow.enabled || reader->at >= limit)
        return true;
    reader->end = limit;
    bool taken = (pass->from_hardware ? loops.hardware : loops.software)(&pass->flow, reader);
    reader->end = end;
    return taken;
}

/* Notes the place if a decoder that starts there, with two addresses, goes on as this one does. */
static bool note_foothold(struct pass *pass, const struct fast_leg *leg, size_t offset)
{
    struct flow *flow = &pass->flow;

    /* A loop may write nothing but TNTs for long. Each look at one costs the cache a path. */
    if (pass->last_kind == PACKET_TNT && offset + TNT_FOOTHOLD_BYTES >= leg->stop &&
        !flow_follow(flow, ENDING_TRACE, 0))
        return false;
    if (flow->enabled && flow->n_bits == 0 && flow->interrupted.count == 0 &&
        (flow->ip == pass->reader.last_ip || pass->last_kind == PACKET_TNT))
        array_push(leg->footholds, (struct foothold){offset, flow->ip, pass->reader.last_ip});
    return true;
}

static bool may_stop(const struct pass *pass, const struct fast_leg *leg)
{
    if (leg->stops_at_address)
        return (pass->last_kind == PACKET_TIP || pass->last_kind == PACKET_PGE) &&
               pass->flow.n_bits == 0;
    return pass->last_kind == PACKET_TNT || pass->last_kind == PACKET_TIP;
}

static bool take_leg(struct pass *pass, const uint8_t *packets, size_t size,
                     const struct fast_leg *leg)
{
    struct flow *flow = &pass->flow;
    struct packet_reader *reader = &pass->reader;
    /* A path stops at a compressed return, so gathering many bits would not pay. */
    struct inner_loops loops = inner_loops_choose(flow->cache->plain || flow->cache->tracks_calls);
    const uint8_t *limit = packets + MIN(size, leg->stop - MIN(leg->stop, CAREFUL_BYTES));

    flow->n_last_bits = 1; /* which the software loop relies on */
    if (reader_next(reader) != PACKET_PSB || !take_psb(pass, true))
        return false;
    while (!pass->ended) {
        if (!take_common_packets(pass, loops, limit) || !take_packet(pass))
            return false;
        size_t offset = (size_t)(reader->at - packets);
        if (offset >= leg->stop && may_stop(pass, leg))
            return take_end(pass);
        if (leg->footholds && !pass->ended && !note_foothold(pass, leg, offset))
            return false;
    }
    return true;
}

bool fast_run(struct walk_cache *cache, const uint8_t *packets, size_t size, struct fast_leg *leg,
              struct hits *hits)
{
    const struct pt_errata *errata = &cache->machine->libipt.errata;
    struct pass pass = {
        .reader = {packets + leg->start, packets + size, .skd007 = errata->skd007},
        .errata = errata,
    };

    flow_init(&pass.flow, cache);
    cache->wants_calls = false;
    bool taken = take_leg(&pass, packets, size, leg);
    leg->end = (size_t)(pass.reader.at - packets);
    if (!taken) {
        paths_discard(&cache->paths);
        leg->wants_calls = cache->wants_calls;
        leg->at_overflow =
            pass.last_overflow && pass.reader.at - pass.last_overflow < OVERFLOW_ZONE;
        return false;
    }
    paths_commit(&cache->paths, hits);
    leg->overflows = pass.overflows;
    leg->cut = pass.reader.cut;
    leg->interrupted = pass.flow.interrupted;
    return true;
}

void cache_track_calls(struct walk_cache *cache, bool wanted)
{
    paths_clear(&cache->paths);
    cache->tracks_calls = wanted;
}
