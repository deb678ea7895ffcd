#include "guard/lib/process.h"

#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "guard/lib/blocks.h"

/* Ours, between backtrace and the program. */
#define OWN_FRAMES 5

/* Until our constructor has run, which is after those of other libraries, all is aligned. */
static struct guard_control own_desk = {.setting = {GUARD_END, GUARD_ALL_ALIGNED}};
static struct guard_control *control = &own_desk;
static uint64_t libc_start, libc_size;
static bool can_unwind;

static atomic_flag taken = ATOMIC_FLAG_INIT;
static _Thread_local unsigned lock_depth;
static _Thread_local bool unwinding;

struct guard_control *process_desk(void)
{
    return control;
}

void process_lock(void)
{
    if (lock_depth++ == 0)
        while (atomic_flag_test_and_set_explicit(&taken, memory_order_acquire))
            sched_yield();
}

void process_unlock(void)
{
    if (lock_depth == 1)
        atomic_flag_clear_explicit(&taken, memory_order_release);
    lock_depth--;
}

bool process_is_libc(uint64_t address)
{
    return !libc_size || address - libc_start < libc_size;
}

uint64_t process_libc_usable_size(void *block)
{
    size_t (*usable_size)(void *) = (size_t(*)(void *))dlsym(RTLD_NEXT, "malloc_usable_size");

    return usable_size(block);
}

void process_note_stack(uint64_t frames[GUARD_FRAMES], uint64_t caller)
{
    void *found[OWN_FRAMES + GUARD_FRAMES];

    frames[0] = caller;
    if (!can_unwind || unwinding)
        return;
    unwinding = true;
    int count = backtrace(found, OWN_FRAMES + GUARD_FRAMES), first = 0;
    unwinding = false;
    while (first < count && (uint64_t)found[first] != caller)
        first++;
    for (int i = 1; i < GUARD_FRAMES && first + i < count; i++)
        frames[i] = (uint64_t)found[first + i];
}

static int find_libc(struct dl_phdr_info *module, size_t size, void *inside)
{
    (void)size;
    for (int i = 0; i < module->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &module->dlpi_phdr[i];
        uint64_t start = module->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && (uint64_t)inside - start < segment->p_memsz) {
            libc_start = start;
            libc_size = segment->p_memsz;
        }
    }
    return libc_size != 0;
}

static void open_desk(const char *path)
{
    int fd = open(path, O_RDWR | O_CLOEXEC);

    if (fd < 0)
        return;
    void *shared = mmap(NULL, sizeof(*control), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (shared != MAP_FAILED)
        control = shared;
    close(fd);
}

static void read_setting(const char *text)
{
    static const char *const names[] = GUARD_LAYOUT_NAMES;
    size_t length = strcspn(text, ":");

    for (unsigned i = 0; i < sizeof(names) / sizeof(*names); i++)
        if (strlen(names[i]) == length && strncmp(text, names[i], length) == 0)
            own_desk.setting = (struct guard_setting){
                (enum guard_layout)i, text[length] ? strtoull(text + length + 1, NULL, 16) : 0};
}

/* A malloc in the program comes before ours; one in a library would not know our blocks. */
static bool has_rival(void)
{
    free(strdup(""));
    return own_desk.n_blocks == 0 || !process_is_libc((uint64_t)dlsym(RTLD_NEXT, "malloc"));
}

__attribute__((constructor)) static void begin(void)
{
    const char *value = getenv(GUARD_VARIABLE);
    int saved_errno = errno;
    void *frame;

    dl_iterate_phdr(find_libc, (void *)libc_malloc);
    pthread_atfork(process_lock, process_unlock, process_unlock);
    bool is_second = has_rival();
    if (value && value[0] == '/')
        open_desk(value);
    else if (value)
        read_setting(value);
    control->loaded = true;
    control->has_rival |= is_second;
    /* The first call loads the unwinder. */
    can_unwind = control->wants_stacks && backtrace(&frame, 1) > 0;
    errno = saved_errno;
}

__attribute__((destructor)) static void finish(void)
{
    /* A signal handler may exit while its thread is halfway through a change. */
    if (lock_depth)
        return;
    process_lock();
    blocks_check_all();
    process_unlock();
}

EXPORTED void _exit(int status) /* NOLINT(bugprone-reserved-identifier) */
{
    finish();
    for (;;)
        syscall(SYS_exit_group, status);
}

EXPORTED void _Exit(int status) /* NOLINT(bugprone-reserved-identifier) */
{
    _exit(status);
}
