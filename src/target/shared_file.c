#include "target/shared_file.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int shared_file_create(struct shared_file *file, const char *name, uint64_t size, struct error *err)
{
    int fd = memfd_create(name, MFD_CLOEXEC);
    void *bytes = MAP_FAILED;

    if (fd >= 0 && ftruncate(fd, (off_t)size) == 0)
        bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (bytes == MAP_FAILED) {
        error_errno(err, "cannot reserve %llu MiB of address space for %s",
                    (unsigned long long)(size >> 20), name);
        if (fd >= 0)
            close(fd);
        return error_remedy(err,
                            "raise `ulimit -v` and `ulimit -f` to 8 GB; little of it is ever used, "
                            "and -m limits the target's memory");
    }
    madvise(bytes, size, MADV_DONTDUMP);
    *file = (struct shared_file){.bytes = bytes, .size = size, .fd = fd};
    return 0;
}

void shared_file_close(struct shared_file *file)
{
    if (file->bytes) {
        munmap(file->bytes, file->size);
        close(file->fd);
    }
    *file = (struct shared_file){0};
}

void shared_file_discard(struct shared_file *file, uint64_t offset, uint64_t size)
{
    fallocate(file->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)offset, (off_t)size);
}

void shared_word_wait(_Atomic uint32_t *word, uint32_t seen, uint64_t timeout_us)
{
    struct timespec timeout = {(time_t)(timeout_us / 1000000), (long)(timeout_us % 1000000) * 1000};

    syscall(SYS_futex, word, FUTEX_WAIT, seen, &timeout);
}

void shared_word_wake(_Atomic uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE, INT32_MAX);
}
