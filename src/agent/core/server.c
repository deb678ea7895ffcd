/* The fork server. Its children belong to its parent, the supervisor, which reports how they end.
 */
#include <fcntl.h>
#include <linux/prctl.h>
#include <linux/sched.h>
#include <signal.h>

#include "agent/core/agent.h"
#include "agent/core/descriptors.h"
#include "agent/core/sys.h"
#include "agent/snapshot/snapshot.h"

static uint32_t orders_seen;

/* What the C library's own fork would renew in the child. */
struct libc_state {
    int32_t *tid;
    uint64_t robust_list, robust_list_size;
};

static struct libc_state find_libc_state(void)
{
    struct libc_state state = {0};

    sys(__NR_prctl, PR_GET_TID_ADDRESS, &state.tid);
    if (state.tid && *state.tid != sys(__NR_gettid))
        state.tid = 0;
    sys(__NR_get_robust_list, 0, &state.robust_list, &state.robust_list_size);
    return state;
}

static enum agent_order await_order(uint32_t seen)
{
    while (CONTROL->orders == seen)
        sys(__NR_futex, &CONTROL->orders, FUTEX_WAIT, seen);
    return (enum agent_order)CONTROL->order;
}

/* Returns in each child: with a descriptor of our memory if it is to take a snapshot, or -1. */
static long serve_forks(enum agent_order *order)
{
    struct libc_state libc = find_libc_state();
    uint64_t flags = SIGCHLD | CLONE_PARENT | CLONE_PARENT_SETTID;
    long memory = -1;

    if (libc.tid)
        flags |= CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID;
    descriptors_record();
    for (uint32_t seen = orders_seen;; seen++) {
        memory = *order == ORDER_SNAPSHOT ? sys(__NR_open, "/proc/self/mem", O_RDONLY) : -1;
        long pid = sys(__NR_clone, flags, 0, &CONTROL->run_pid, libc.tid);
        if (pid == 0)
            break;
        if (pid < 0) {
            CONTROL->failure = (int)-pid;
            agent_ring();
        }
        if (memory >= 0)
            sys(__NR_close, memory);
        *order = await_order(seen);
    }
    /* In a group of its own, so that a signal to "my group" spares the server. */
    sys(__NR_setpgid, 0, 0);
    sys(__NR_prctl, PR_SET_PDEATHSIG, SIGKILL); /* in case the supervisor is killed too */
    if (libc.robust_list)
        sys(__NR_set_robust_list, libc.robust_list, libc.robust_list_size);
    return memory;
}

void server_pass_gate(void)
{
    for (uint32_t word; unseal(word = RUN->gate_open) < 0;)
        sys(__NR_futex, &RUN->gate_open, FUTEX_WAIT, word);
}

bool server_await(int64_t stopped_at)
{
    CONTROL->stopped_at = stopped_at;
    CONTROL->ready = 1;
    agent_ring();
    enum agent_order order = await_order(orders_seen++);
    phase = order == ORDER_ADVANCE ? PHASE_ADVANCING : PHASE_RUNNING;
    if (order == ORDER_ADVANCE)
        return false;

    bool restored = false;
    if (boot.flags & AGENT_FORKS) {
        long server_memory = serve_forks(&order);
        if (order == ORDER_SNAPSHOT)
            restored = snapshot_take((int)server_memory);
        descriptors_rewind();
    } else {
        sys(__NR_munmap, AGENT_CONTROL, AGENT_PAGE);
    }
    if (boot.flags & AGENT_GATED && !restored) {
        RUN->at_gate = 1;
        agent_ring();
        server_pass_gate();
    }
    return restored;
}
