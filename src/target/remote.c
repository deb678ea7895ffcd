#include "target/remote.h"

#include <errno.h>
#include <sys/uio.h>

size_t remote_read(pid_t tid, uint64_t address, void *buffer, size_t size)
{
    struct iovec here = {buffer, size}, there = {(void *)address, size};
    ssize_t got = process_vm_readv(tid, &here, 1, &there, 1, 0);

    return got < 0 ? 0 : (size_t)got;
}

bool remote_is_closed(pid_t tid)
{
    char byte;

    return !remote_read(tid, 0, &byte, 1) && errno == EPERM;
}

bool remote_write(pid_t tid, uint64_t address, const void *data, size_t size)
{
    struct iovec here = {(void *)data, size}, there = {(void *)address, size};

    return process_vm_writev(tid, &here, 1, &there, 1, 0) == (ssize_t)size;
}
