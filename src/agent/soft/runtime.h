/*
 * The soft tracer's run-time system: what translated code cannot do by itself. All of it runs with
 * signals blocked. It touches no vector register and none of the program's stack, but to keep the
 * registers of a start-up's thread that gives up its turn.
 */
#ifndef AGENT_SOFT_RUNTIME_H
#define AGENT_SOFT_RUNTIME_H

#include "agent/core/agent.h"
#include "agent/core/helpers.h"
#include "agent/core/sys.h"
#include "agent/soft/abi.h"

#define TRAP_FLAG 0x100

/* dispatch.c */

_Noreturn void runtime_start(void);
/* Called by the pads, with the program's registers in the thread. */
_Noreturn void runtime_dispatch(struct thread *thread);
/* Returns to the program at `next_pc`, with packets off until it arrives. */
_Noreturn void runtime_resume(struct thread *thread);
/* Sends the thread's request to the host and waits for the answer. */
void runtime_ask(struct thread *thread, enum request_kind kind);

/* packets.c */

/* Opens a stream where the slot's last one ended. */
void packets_begin(struct thread *thread);
void packets_put(struct thread *thread, enum ip_packet packet, uint64_t ip);
/* What hardware writes when an interrupt or a fault arrives before the instruction at `ip`. */
void packets_interrupt(struct thread *thread, uint64_t ip);
/* Gives up on the rest of a trace that has filled its slot. */
void packets_overrun(struct thread *thread);

/* regions.c: the regions that this process has mapped. */

/* Asks the host about `pc`; the answer is in the thread's request. */
void regions_resolve(struct thread *thread, enum request_kind kind, uint64_t pc);
uint64_t regions_alias(uint64_t pc);
/* Tells that the range was unmapped, mapped anew or, if `executable`, given PROT_EXEC. */
void regions_changed(uint64_t start, uint64_t size, bool executable);
/* Held across fork, so that the child does not inherit them from the middle of a change. */
void regions_lock(void);
void regions_unlock(void);

/* signals.c */

void signals_start(struct thread *thread);
long signals_set_action(struct thread *thread, int signal, const struct handler *action,
                        struct handler *old, uint64_t mask_size);
_Noreturn void signals_return(struct thread *thread);
/* Tells the host of a crash if the thread, about to exit, is inside a fault's handler. */
void signals_check_exit(const struct thread *thread);
/* Makes a signal that we have taken pending again, for this thread. */
void signals_send_again(const siginfo_t *info);

/* children.c */

/* Does wait4 or waitid. */
long children_wait(struct thread *thread);

/* threads.c */

static inline struct thread *thread_self(void)
{
    struct thread *thread;

    __asm__("mov %%gs:%c1, %0" : "=r"(thread) : "i"(THREAD_SELF));
    return thread;
}

static inline uint64_t slot_address(uint32_t slot)
{
    return SLOTS_BASE + slot_offset(boot.slot_tier, slot);
}

static inline uint64_t slot_guard_address(uint32_t slot)
{
    return slot_address(slot) + SLOT_GUARD(slot_size(boot.slot_tier, slot));
}

/* Makes the slot accessible, and the calling thread's own. */
struct thread *threads_adopt(uint32_t slot);
long threads_clone(struct thread *parent, const struct clone_call *call);
/* helpers_step, for a thread whose `next_pc` is at the system call. */
enum early_step threads_step_early(struct thread *thread);
/* Makes threads of the start-up's sleepers. */
void threads_wake_sleepers(void);
_Noreturn void threads_exit(struct thread *thread, long number);

/* syscalls.c */

/* Has translated code bring us the calls that `phase` needs. */
void syscalls_set_filter(void);
/* Does the system call in the thread's registers on the program's behalf. */
long syscalls_emulate(struct thread *thread);

/* switch.S */

/* Loads the thread's registers and signal mask, and jumps to its `resume`. */
_Noreturn void leave_runtime(struct thread *thread);
/* Labels, of which only the addresses matter. */
extern const char lookup_next_pc[], leave_jump[], pads_begin[], pads_end[];

#endif
