/* Another process's memory. */
#ifndef TARGET_REMOTE_H
#define TARGET_REMOTE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Returns how many bytes could be read before the first page that cannot. */
size_t remote_read(pid_t tid, uint64_t address, void *buffer, size_t size);
bool remote_write(pid_t tid, uint64_t address, const void *data, size_t size);
/* Whether Linux denies us the memory, as of a process that has become another user. */
bool remote_is_closed(pid_t tid);

#endif
