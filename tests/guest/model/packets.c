/* The SDM's "Packet Generation" for user code only. Returns are never compressed. */
#include <linux/bits.h>
#include <linux/sched.h>
#include <linux/string.h>

#include <asm/msr-index.h>

#include "model.h"

enum ip_opcode {
    TIP_PGD = 0x01,
    TIP = 0x0d,
    TIP_PGE = 0x11,
    FUP = 0x1d
};
enum ip_form {
    IP_LOW_16 = 1,
    IP_LOW_32 = 2,
    IP_EXTENDED_48 = 3
};

#define PSB "\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82"
#define PSBEND "\x02\x23"
#define CBR "\x02\x03\x22\x00"
#define MODE_TSX "\x99\x20"
#define MODE_EXEC_64 "\x99\x01"
#define OVF "\x02\xf3"
#define PAD "\x00"
#define TNT_BITS 6
#define LOST_PER_OVERFLOW 5

#define PUT_TEXT(unit, text) put(unit, text, sizeof(text) - 1)

static void put(struct unit *unit, const void *bytes, size_t size)
{
    if (unit->branches_to_lose == 0)
        unit_store(unit, bytes, size);
}

static void put_tnt(struct unit *unit)
{
    u8 packet = (1 << unit->tnt_count | unit->tnt) << 1;

    if (unit->tnt_count > 0)
        put(unit, &packet, 1);
    unit->tnt = unit->tnt_count = 0;
}

static void put_ip(struct unit *unit, enum ip_opcode opcode, u64 ip)
{
    u64 changed = unit->last_ip_is_valid ? ip ^ unit->last_ip : ~0ULL;
    enum ip_form form = changed >> 32 ? IP_EXTENDED_48 : changed >> 16 ? IP_LOW_32 : IP_LOW_16;
    u8 packet[1 + sizeof(ip)] = {opcode | form << 5};

    put_tnt(unit);
    put(unit, NULL, knobs.padding);
    memcpy(packet + 1, &ip, sizeof(ip));
    put(unit, packet, 1 + 2 * form);
    unit->last_ip = ip;
    unit->last_ip_is_valid = true;
}

static void disable_without_ip(struct unit *unit)
{
    u8 packet = TIP_PGD;

    put_tnt(unit);
    put(unit, &packet, 1);
    unit->packet_enabled = false;
}

static void forget_last_ip(struct unit *unit)
{
    unit->last_ip = 0;
    unit->last_ip_is_valid = true;
}

static void put_psb(struct unit *unit, u64 ip)
{
    put_tnt(unit);
    unit->bytes_since_psb = 0;
    PUT_TEXT(unit, PSB PAD CBR);
    forget_last_ip(unit);
    unit->mode_is_due = !unit->packet_enabled;
    if (unit->packet_enabled) {
        PUT_TEXT(unit, MODE_TSX MODE_EXEC_64);
        put_ip(unit, FUP, ip);
    }
    PUT_TEXT(unit, PSBEND);
}

static void put_psb_if_due(struct unit *unit, u64 ip)
{
    unsigned period = (unit->ctl & RTIT_CTL_PSB_FREQ) >> RTIT_CTL_PSB_FREQ_OFFSET;

    if (unit->branches_to_lose == 0 && unit->bytes_since_psb >= 2048ULL << period)
        put_psb(unit, ip);
}

/*
 * The SDM promises a PSB+ only for a byte counter of zero, and does not say that the last IP is
 * forgotten otherwise, so the model makes the choice that is hardest on a reader.
 */
void packets_start(struct unit *unit, bool continues_output)
{
    unit->last_ip_is_valid &= continues_output;
    unit->mode_is_due |= !continues_output;
    if (unit->bytes_since_psb == 0 || knobs.psb_on_enable)
        put_psb(unit, 0);
    else
        PUT_TEXT(unit, CBR);
}

static void end_overflow(struct unit *unit, u64 ip)
{
    unit->branches_to_lose = 0;
    unit->tnt = unit->tnt_count = 0;
    PUT_TEXT(unit, OVF);
    forget_last_ip(unit);
    if (unit->packet_enabled)
        put_ip(unit, FUP, ip);
}

void packets_flush(struct unit *unit)
{
    if (unit->branches_to_lose > 0)
        end_overflow(unit, 0);
}

static void note_start(struct unit *unit, u64 ip)
{
    if (unit->first_start.pid != current->pid)
        unit->first_start = (typeof(unit->first_start)){current->pid, ip, unit->branches};
    else if (unit->first_start.ip == ip && unit->first_start.branches != unit->branches)
        unit->first_start.is_back = true;
}

void packets_resume(struct unit *unit, u64 ip)
{
    if (!unit_filters_pass(unit, ip))
        return;
    note_start(unit, ip);
    put_psb_if_due(unit, ip);
    if (unit->mode_is_due)
        PUT_TEXT(unit, MODE_TSX MODE_EXEC_64);
    unit->mode_is_due = false;
    put_ip(unit, TIP_PGE, ip);
    unit->packet_enabled = true;
}

static bool is_due(unsigned count, unsigned every)
{
    return every > 0 && count % every == 0;
}

static void put_branch(struct unit *unit, enum branch branch, u64 target)
{
    bool conditional = branch == BRANCH_TAKEN || branch == BRANCH_NOT_TAKEN;

    if (!unit_filters_pass(unit, target) && conditional) {
        disable_without_ip(unit);
    } else if (!unit_filters_pass(unit, target)) {
        put_ip(unit, TIP_PGD, target);
        unit->packet_enabled = false;
    } else if (conditional) {
        bool flips = is_due(unit->branches, knobs.flip_every) &&
                     (unit->first_start.is_back || !knobs.flip_only_reruns);
        bool bit = (branch == BRANCH_TAKEN) != flips;
        unit->tnt = unit->tnt << 1 | bit;
        if (++unit->tnt_count == TNT_BITS)
            put_tnt(unit);
    } else if (branch == BRANCH_INDIRECT) {
        put_ip(unit, TIP, target);
    }
}

void packets_branch(struct unit *unit, enum branch branch, u64 target)
{
    if (!unit->packet_enabled) {
        packets_resume(unit, target);
        return;
    }
    unit->branches++;
    put_branch(unit, branch, target);
    if (unit->branches_to_lose == 1) {
        end_overflow(unit, target);
    } else if (unit->branches_to_lose > 1) {
        unit->branches_to_lose--;
    } else if (knobs.overflows > 0 && is_due(unit->branches, knobs.overflow_every)) {
        knobs.overflows--;
        unit->branches_to_lose = LOST_PER_OVERFLOW;
    }
    put_psb_if_due(unit, target);
}

void packets_syscall(struct unit *unit)
{
    if (unit->packet_enabled)
        disable_without_ip(unit);
}

void packets_interrupt(struct unit *unit, u64 ip)
{
    if (unit->packet_enabled) {
        put_ip(unit, FUP, ip);
        disable_without_ip(unit);
    }
}
