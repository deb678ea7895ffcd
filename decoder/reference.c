#include "decoder/reference.h"

#include "decoder/direct.h"
#include "decoder/packets.h"
#include "decoder/psb.h"

/* An error of ours, beside libipt's. */
#define ENDLESS_LOOP (-1000)

/* How flow left the last instruction. An edge counts only once its destination is seen. */
enum pending {
    PENDING_NONE,
    PENDING_BRANCH,
    PENDING_ENTRY, /* tracing has just been enabled */
};

/* Brent's cycle detection, over the direct branches since the last other branch or event. */
struct loop_check {
    uint64_t mark, steps;
};

struct reference {
    const struct machine *machine;
    struct space *space;
    struct hits *hits; /* one of these two is NULL */
    struct branch_ring *ring;
    bool after_gap; /* the ring's branches are from before an overflow or an error */
    struct verdict *verdict;
    bool stops_at_error, is_cut; /* for a leg of a trace */
    int last_error;
    struct pt_insn_decoder *libipt;
    enum pending pending;
    uint64_t branch_ip;
    enum pt_insn_class branch_class;
    uint64_t ip;              /* of the last instruction that libipt tried to read */
    enum pt_insn_class class; /* of that one */
    uint64_t offset;          /* in the packets, as of the last branch or error */
    struct loop_check loop;
    struct interrupted interrupted;
};

static enum transfer_kind transfer_kind(enum pt_insn_class class)
{
    switch (class) {
    case ptic_cond_jump:
        return TRANSFER_CONDITIONAL;
    case ptic_jump:
        return TRANSFER_JUMP;
    case ptic_call:
        return TRANSFER_CALL;
    case ptic_return:
        return TRANSFER_RETURN;
    default:
        return TRANSFER_FAR;
    }
}

/* The pending branch went to `ip`, which is 0 if it is not known. */
static void list_branch(struct reference *ref, uint64_t ip)
{
    struct branch_ring *ring = ref->ring;

    if (!ring || ref->pending != PENDING_BRANCH || !space_counts(ref->space, ref->branch_ip))
        return;
    if (ref->after_gap)
        ring->count = 0;
    ring->items[ring->count++ % ring->capacity] = (struct transfer){
        transfer_kind(ref->branch_class),
        space_locate(ref->space, ref->branch_ip),
        ip ? space_locate(ref->space, ip) : (struct place){MODULE_UNTRACED, 0},
    };
    ref->after_gap = false;
    ref->pending = PENDING_NONE;
}

static void set_branch(struct reference *ref, const struct pt_insn *insn)
{
    ref->pending = PENDING_BRANCH;
    ref->branch_ip = insn->ip;
    ref->branch_class = insn->iclass;
}

static void arrive(struct reference *ref, uint64_t ip)
{
    edge_id edge = EDGE_NONE;

    if (ref->ring) {
        list_branch(ref, ip);
        ref->pending = PENDING_NONE;
    }
    if (ref->pending == PENDING_NONE)
        return;
    if (ref->pending == PENDING_BRANCH && space_counts(ref->space, ref->branch_ip))
        edge = space_edge(ref->space, ref->branch_ip, ip);
    else if (!interrupted_resume(&ref->interrupted, ip))
        edge = space_entry(ref->space, ip);
    ref->pending = PENDING_NONE;
    if (edge == EDGE_NONE)
        return;
    hits_reserve(ref->hits, (size_t)edge + 1);
    hits_add(ref->hits, edge, 1);
}

static void interrupt(struct reference *ref, uint64_t ip)
{
    arrive(ref, ip);
    if (ref->hits)
        interrupted_add(&ref->interrupted, ref->space, ip);
}

static void lose_track(struct reference *ref)
{
    ref->pending = PENDING_NONE;
    ref->after_gap = true;
    ref->interrupted.count = 0;
    ref->loop = (struct loop_check){0};
}

/* libipt may hand over an event and then fail on the packets after it, so both are results. */
static int take_event(struct reference *ref, struct pt_event *event)
{
    *event = (struct pt_event){.type = ptev_tick}; /* which we never ask for */
    int status = pt_insn_event(ref->libipt, event, sizeof(*event));

    ref->loop = (struct loop_check){0};
    /* Since libipt 2.1 each PSB+ repeats whether tracing is on, which starts and stops nothing. */
    if (event->status_update)
        return status;
    if (event->type == ptev_enabled) {
        ref->pending = PENDING_ENTRY;
    } else if (event->type == ptev_disabled) {
        list_branch(ref, event->ip_suppressed ? 0 : event->variant.disabled.ip);
        ref->pending = PENDING_NONE;
    } else if (event->type == ptev_async_disabled) {
        interrupt(ref, event->variant.async_disabled.at);
    } else if (event->type == ptev_async_branch) {
        interrupt(ref, event->variant.async_branch.from);
        interrupted_resume(&ref->interrupted, event->variant.async_branch.to);
    } else if (event->type == ptev_overflow) {
        ref->verdict->overflows++;
        lose_track(ref);
    }
    return status;
}

/*
 * A conditional branch that leaves the filters writes no TNT bit, and may write a TIP.PGD with no
 * IP. libipt binds that only to far branches and asks for the bit in vain, but still holds the
 * event. If that is the case, `status` becomes the one after the event.
 */
static bool leaves_at_conditional(struct reference *ref, const struct pt_insn *insn, int *status)
{
    struct pt_event event = {.type = ptev_tick};

    if (!machine_may_exit(ref->machine, direct_target(insn), insn->ip + insn->size))
        return false;
    int next = pt_insn_event(ref->libipt, &event, sizeof(event));
    if (event.type != ptev_disabled || event.status_update)
        return false;
    set_branch(ref, insn);
    list_branch(ref, 0);
    ref->pending = PENDING_NONE;
    *status = next;
    return true;
}

/* Whether libipt is going round a loop that needs no packets, such as `jmp .`. */
static bool spins(struct reference *ref, const struct pt_insn *branch)
{
    struct loop_check *loop = &ref->loop;

    if (!direct_needs_no_packet(branch)) {
        *loop = (struct loop_check){0};
        return false;
    }
    if (loop->steps > 0 && loop->mark == branch->ip)
        return true;
    loop->steps++;
    if ((loop->steps & (loop->steps - 1)) == 0)
        loop->mark = branch->ip;
    return false;
}

static int take_instruction(struct reference *ref)
{
    struct pt_insn insn = {.iclass = ptic_error};
    int status = pt_insn_next(ref->libipt, &insn, sizeof(insn));
    bool plain = insn.iclass == ptic_other || insn.iclass == ptic_ptwrite;

    /* libipt 2.2 finds some events only when it is asked for the instruction after them. */
    if (status == -pte_event_ignored)
        return pts_event_pending;
    ref->ip = insn.ip;
    ref->class = insn.iclass;
    if (insn.iclass != ptic_error)
        arrive(ref, insn.ip);
    else if (status == -pte_nomap || status == -pte_bad_insn)
        list_branch(ref, insn.ip);
    if (plain && status >= 0)
        return status;
    pt_insn_get_offset(ref->libipt, &ref->offset);
    if ((status == -pte_bad_query || status == -pte_eos) && insn.iclass == ptic_cond_jump &&
        leaves_at_conditional(ref, &insn, &status))
        return status;
    if (status < 0)
        return status;
    if (!(status & pts_event_pending) && spins(ref, &insn))
        return ENDLESS_LOOP;
    set_branch(ref, &insn);
    return status;
}

/* Decodes from a PSB to the end of the trace, which is -pte_eos, or to the first error. */
static int decode_from(struct reference *ref, size_t psb)
{
    int status = pt_insn_sync_set(ref->libipt, psb);
    struct pt_event event;

    pt_insn_get_offset(ref->libipt, &ref->offset);
    while (status >= 0) {
        if (status & pts_event_pending) {
            status = take_event(ref, &event);
            pt_insn_get_offset(ref->libipt, &ref->offset);
        } else if (status & pts_eos) {
            /* libipt would go on to the next branch, but nothing says that the CPU did. */
            status = -pte_eos;
        } else {
            status = take_instruction(ref);
        }
    }
    return status;
}

static const char *error_text(int status)
{
    if (status == ENDLESS_LOOP)
        return "the code loops for ever where the trace goes on";
    if (status == -pte_nomap)
        return "the trace leads to an address with no known code";
    return pt_errstr(pt_errcode(status));
}

static void record_error(struct reference *ref, int status)
{
    struct verdict *verdict = ref->verdict;

    ref->last_error = status;
    if (verdict->errors++ == 0) {
        verdict->first_error = error_text(status);
        verdict->first_error_offset = ref->offset;
    }
    if (status == -pte_nomap && verdict->unplaced++ == 0)
        verdict->first_unplaced_ip = ref->ip;
    lose_track(ref);
}

/* The end of the last whole packet. The instruction decoder does not tell a cut from an end. */
static size_t whole_size(const struct pt_config *config, size_t psb)
{
    struct pt_packet_decoder *libipt = pt_pkt_alloc_decoder(config);
    size_t size = (size_t)(config->end - config->begin), whole = size;

    if (!libipt)
        abort(); /* out of memory, as in base/memory.h */
    while (psb < size) {
        struct pt_packet packet;
        uint64_t offset = psb;
        int status = pt_pkt_sync_set(libipt, psb);

        while (status >= 0 && (status = pt_pkt_next(libipt, &packet, sizeof(packet))) >= 0)
            pt_pkt_get_offset(libipt, &offset);
        if (status == -pte_eos) {
            whole = offset;
            break;
        }
        psb = psb_after_error(config->begin, size, psb, offset);
    }
    pt_pkt_free_decoder(libipt);
    return whole;
}

/* libipt 2.2 takes the end of the trace for an error if a deferred TIP is still due. */
static bool means_end(const struct reference *ref, int status, const uint8_t *packets, size_t size)
{
    struct packet_reader reader = {packets + MIN(ref->offset, size), packets + size,
                                   .after_tsc = true};

    if (status != -pte_bad_query || pt_library_version().minor < 2)
        return status == -pte_eos;
    enum packet_kind kind = reader_next(&reader);
    return (kind == PACKET_TIP && ref->class != ptic_cond_jump ? reader_next(&reader) : kind) ==
           PACKET_END;
}

static void decode(struct reference *ref, const uint8_t *packets, size_t size)
{
    struct pt_config config = ref->machine->libipt;
    size_t psb = ref->verdict->skipped;

    config.begin = (uint8_t *)packets; /* only libipt's encoder writes there */
    config.end = config.begin + size;
    size_t whole = ref->is_cut ? size : whole_size(&config, psb);
    if (whole < size)
        ref->verdict->quality = TRACE_TRUNCATED;
    config.end = config.begin + whole;

    ref->libipt = pt_insn_alloc_decoder(&config);
    if (!ref->libipt)
        abort(); /* out of memory, as in base/memory.h */
    space_serve(ref->space, ref->libipt);
    for (; psb < whole; psb = psb_after_error(packets, whole, psb, ref->offset)) {
        int status = decode_from(ref, psb);
        if (means_end(ref, status, packets, whole))
            break;
        record_error(ref, status);
        if (ref->stops_at_error)
            break;
    }
    pt_insn_free_decoder(ref->libipt);
}

void reference_run(const struct machine *machine, struct space *space, const uint8_t *packets,
                   size_t size, struct hits *hits, struct verdict *verdict)
{
    struct reference ref = {.machine = machine, .space = space, .hits = hits, .verdict = verdict};

    decode(&ref, packets, size);
}

struct reference_leg reference_run_leg(const struct machine *machine, struct space *space,
                                       const uint8_t *packets, size_t size, bool is_last,
                                       struct hits *hits)
{
    struct verdict verdict = {0};
    struct reference ref = {.machine = machine,
                            .space = space,
                            .hits = hits,
                            .verdict = &verdict,
                            .stops_at_error = true,
                            .is_cut = !is_last};

    decode(&ref, packets, size);
    return (struct reference_leg){verdict, ref.last_error == -pte_retstack_empty, ref.interrupted};
}

void reference_list(const struct machine *machine, struct space *space, const uint8_t *packets,
                    size_t size, struct branch_ring *ring, struct verdict *verdict)
{
    struct reference ref = {.machine = machine, .space = space, .ring = ring, .verdict = verdict};

    decode(&ref, packets, size);
}
