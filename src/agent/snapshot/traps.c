#include "agent/snapshot/traps.h"

#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/prctl.h>
#include <linux/seccomp.h>
#include <stddef.h>

#include "agent/abi.h"
#include "agent/core/calls.h"
#include "agent/core/descriptors.h"
#include "agent/core/helpers.h"
#include "agent/core/sys.h"

/* A conditional jump reaches no further. */
#define MAX_STEPS 256

_Static_assert((uint32_t)AGENT_BASE == 0, "the filter takes the low half as an offset");

/* Written from its end, so that each jump's target is known. A step is named by its index. */
struct filter {
    struct sock_filter steps[MAX_STEPS];
    unsigned first;
};

static unsigned prepend(struct filter *filter, uint16_t code, uint32_t value)
{
    filter->steps[--filter->first] = (struct sock_filter)BPF_STMT(code, value);
    return filter->first;
}

static unsigned load(struct filter *filter, uint32_t offset)
{
    return prepend(filter, BPF_LD | BPF_W | BPF_ABS, offset);
}

static void branch(struct filter *filter, uint16_t test, uint32_t value, unsigned if_so,
                   unsigned if_not)
{
    unsigned next = filter->first;
    struct sock_filter *step = &filter->steps[prepend(filter, BPF_JMP | test | BPF_K, value)];

    step->jt = (uint8_t)(if_so - next);
    step->jf = (uint8_t)(if_not - next);
}

/* The number is tested before all else, so that Linux lets plain calls skip the filter. */
static void write_filter(struct filter *filter)
{
    const uint32_t ip = offsetof(struct seccomp_data, instruction_pointer);
    unsigned allow = prepend(filter, BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    unsigned trap = prepend(filter, BPF_RET | BPF_K, SECCOMP_RET_TRAP);

    branch(filter, BPF_JGE, AGENT_CODE_SIZE, trap, allow);
    unsigned low_half = load(filter, ip);
    branch(filter, BPF_JEQ, AGENT_BASE >> 32, low_half, trap);
    unsigned unless_ours = load(filter, ip + sizeof(uint32_t));

    /* Closing what the run has opened needs no undoing. */
    branch(filter, BPF_JGE, (uint32_t)descriptors_first_hidden(), unless_ours, allow);
    for (unsigned i = 0; descriptors_old(i) >= 0; i++)
        branch(filter, BPF_JEQ, (uint32_t)descriptors_old(i), unless_ours, filter->first);
    unsigned closing = load(filter, offsetof(struct seccomp_data, args));

    branch(filter, BPF_JEQ, __NR_close, closing, unless_ours);
    for (unsigned number = 0; number < CALL_COUNT && filter->first > 3; number++)
        if (calls_is_plain(number) && !helpers_watch(number) &&
            number != __NR_rt_sigprocmask) /* SIGSYS must stay open */
            branch(filter, BPF_JEQ, number, allow, filter->first);
    unsigned by_number = load(filter, offsetof(struct seccomp_data, nr));
    branch(filter, BPF_JEQ, AUDIT_ARCH_X86_64, by_number, trap);
    load(filter, offsetof(struct seccomp_data, arch));
}

bool traps_install(void)
{
    struct filter filter = {.first = MAX_STEPS};

    write_filter(&filter);
    const struct sock_fprog program = {(unsigned short)(MAX_STEPS - filter.first),
                                       filter.steps + filter.first};
    /* Without the flag, older kernels slow the process down against Spectre. */
    return sys(__NR_prctl, PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           sys(__NR_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW, &program) ==
               0;
}
