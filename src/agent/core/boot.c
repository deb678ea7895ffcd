/* The agent's first steps in a new process. */
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/uio.h>

#include "agent/core/agent.h"
#include "agent/core/sys.h"
#include "agent/soft/runtime.h"

/* What a process exits with if it cannot even reach the host to say why. */
#define EXIT_NO_CHANNEL 126

struct agent_boot boot;
enum phase phase;
static bool has_control;

void agent_ring(void)
{
    RUN->doorbell++;
    sys(__NR_futex, &RUN->doorbell, FUTEX_WAKE, 1);
}

/* Through the kernel, since the memory may end anywhere. Returns how much there was. */
static uint32_t copy_own(void *buffer, uint64_t address, uint64_t size)
{
    struct iovec to = {buffer, size}, from = {(void *)address, size};
    long copied = sys(__NR_process_vm_readv, sys(__NR_gettid), &to, 1, &from, 1, 0);

    return (uint32_t)GREATER(copied, 0);
}

void agent_note_fault(int signal, uint64_t pc, uint64_t sp, uint64_t address)
{
    FAULT->stack_size = copy_own(FAULT->stack, sp, sizeof(FAULT->stack));
    copy_own(FAULT->code, pc, sizeof(FAULT->code));
    FAULT->pc = pc;
    FAULT->sp = sp;
    FAULT->address = address;
    FAULT->signal = seal((uint32_t)signal);
}

void agent_map(enum agent_file file, uint64_t address, uint64_t size, uint64_t offset, int access)
{
    long fd = sys(__NR_open, boot.paths[file], access & PROT_EXEC ? O_RDONLY : O_RDWR);
    long result = fd;

    if (!sys_failed(fd)) {
        result =
            sys(__NR_mmap, address, size, access, MAP_SHARED | MAP_FIXED_NOREPLACE, fd, offset);
        sys(__NR_close, fd);
    }
    if ((uint64_t)result == address)
        return;
    if (has_control)
        CONTROL->failure = sys_failed(result) ? (int)-result : EEXIST;
    sys_exit(EXIT_NO_CHANNEL);
}

void agent_main(const struct agent_boot *from_host)
{
    sys(__NR_close, from_host->code_fd);
    if (sys(__NR_mmap, AGENT_DATA, AGENT_DATA_SIZE, PROT_READ | PROT_WRITE,
            MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) != AGENT_DATA)
        sys_exit(EXIT_NO_CHANNEL);
    boot = *from_host;

    agent_map(FILE_CHANNEL, AGENT_RUN, AGENT_PAGE + AGENT_FAULT_SIZE, AGENT_PAGE,
              PROT_READ | PROT_WRITE);
    if (!(boot.flags & AGENT_MID_RUN)) {
        agent_map(FILE_CHANNEL, AGENT_CONTROL, AGENT_PAGE, 0, PROT_READ | PROT_WRITE);
        sys(__NR_madvise, AGENT_CONTROL, AGENT_PAGE, MADV_DONTFORK);
        has_control = true;
    }
    if (boot.flags & AGENT_TRANSLATES)
        runtime_start();
    native_start();
}
