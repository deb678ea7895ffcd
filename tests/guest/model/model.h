/*
 * A stand-in for Intel PT, to be loaded in the QEMU guest and nowhere else. The kernel's unedited
 * driver programs a model of the registers, and any task for which it sets TraceEn is
 * single-stepped to produce its packets. "SDM" is the Intel manual, vol. 3C, the chapter on PT.
 */
#ifndef MODEL_H
#define MODEL_H

#include <linux/percpu.h>
#include <linux/types.h>

#define MAX_RANGES 4

/* The module's parameters; module.c describes them. */
struct knobs {
    unsigned ranges, psb_periods;
    bool multiple_entries;
    bool psb_on_enable, silent, no_address_filters, flip_only_reruns;
    unsigned padding, interrupt_every, flip_every, overflow_every, overflows;
};
extern struct knobs knobs;

/* One CPU's trace unit. It is only touched on that CPU, with interrupts off. */
struct unit {
    u64 ctl, status, output_base, output_mask, range_bounds[2 * MAX_RANGES];
    u64 bytes_since_psb;
    bool interrupt_pending;
    u64 stopped_at; /* the output address when TraceEn was last cleared */

    bool packet_enabled; /* the SDM's PacketEn */
    bool mode_is_due, last_ip_is_valid;
    u64 last_ip;
    u8 tnt, tnt_count;
    unsigned branches, branches_to_lose;
    struct {
        pid_t pid;
        u64 ip;
        unsigned branches;
        bool is_back; /* it has started there again, as a restored process does */
    } first_start;    /* of the task that was traced last */

    struct task_struct *task; /* whose user code is being stepped, or NULL */
    u64 ip;                   /* of its next instruction */
    bool in_own_trap;         /* it is in the kernel only because we step it */
    unsigned steps;
};
DECLARE_PER_CPU(struct unit, units);

/* unit.c: the registers, and output through the ToPA tables. */
u64 unit_read_msr(u32 number);
void unit_write_msr(u32 number, u64 value);
void unit_cpuid(int subleaf, u32 *eax, u32 *ebx, u32 *ecx, u32 *edx);
bool unit_traces_user_code(const struct unit *unit);
bool unit_filters_pass(const struct unit *unit, u64 ip);
void unit_store(struct unit *unit, const void *bytes, size_t size);

/* packets.c: what the program does, as packets. */
enum branch {
    BRANCH_DIRECT,
    BRANCH_TAKEN,
    BRANCH_NOT_TAKEN,
    BRANCH_INDIRECT
};
void packets_start(struct unit *unit, bool continues_output);
void packets_flush(struct unit *unit);
void packets_resume(struct unit *unit, u64 ip);
void packets_branch(struct unit *unit, enum branch branch, u64 target);
void packets_syscall(struct unit *unit);
void packets_interrupt(struct unit *unit, u64 ip);

/* stepping.c: following the traced task. */
int stepping_start(void);
void stepping_stop(void);
/* The task has entered the kernel before its next instruction, if it is not known to be there. */
void stepping_interrupt(struct unit *unit);

/* driver.c: the kernel's driver. */
int driver_start(void);
void driver_stop(void);
void driver_interrupt(void);
void driver_set_vmx(bool on);

#endif
