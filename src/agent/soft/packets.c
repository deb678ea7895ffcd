/* The packets that the run-time system writes itself; translated code writes all others. */
#include "agent/soft/runtime.h"

void packets_overrun(struct thread *thread)
{
    thread->overrun = true;
    thread->trace =
        slot_address(thread->slot) + SLOT_OVERRUN(slot_size(boot.slot_tier, thread->slot));
}

static void put(struct thread *thread, uint64_t word, unsigned size)
{
    if (thread->trace - slot_address(thread->slot) >
        SLOT_GUARD(slot_size(boot.slot_tier, thread->slot)) - sizeof(word))
        packets_overrun(thread);
    __builtin_memcpy((void *)thread->trace, &word, sizeof(word));
    thread->trace += size;
}

void packets_begin(struct thread *thread)
{
    const uint64_t half_psb = 0x8202820282028202;
    const uint64_t mode_64_and_psbend = 0x23020199;

    if (!thread->trace)
        thread->trace = slot_address(thread->slot) + SLOT_PACKETS;
    put(thread, half_psb, 8);
    put(thread, half_psb, 8);
    put(thread, mode_64_and_psbend, 4);
}

void packets_put(struct thread *thread, enum ip_packet packet, uint64_t ip)
{
    put(thread, ip_packet_word(packet, ip), IP_PACKET_SIZE);
}

void packets_interrupt(struct thread *thread, uint64_t ip)
{
    packets_put(thread, SOFT_FUP, ip + regions_alias(ip));
    put(thread, PACKET_PGD_NO_IP, 1);
}
