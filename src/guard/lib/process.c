#include "guard/lib/process.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <signal.h>
#include <stdatomic.h>

#include "guard/lib/arena.h"
#include "guard/lib/blocks.h"
#include "guard/lib/leaks.h"

/* Ours, between backtrace and the program. */
#define OWN_FRAMES 5
#define MAX_SITE_WORDS 255
/* In the agent's range, where a shared mapping does not end the way to the start point. */
#define CONTROL_ADDRESS (GUARD_ARENA_BASE - 16 * GUARD_PAGE)

#define IMPORT(name) __asm__(#name) OPTIONAL
void *glibc_malloc(size_t) IMPORT(__libc_malloc);
void *glibc_calloc(size_t, size_t) IMPORT(__libc_calloc);
void *glibc_memalign(size_t, size_t) IMPORT(__libc_memalign);
void *glibc_realloc(void *, size_t) IMPORT(__libc_realloc);
void glibc_free(void *) IMPORT(__libc_free);
int glibc_atfork(void (*)(void), void (*)(void), void (*)(void), void *) IMPORT(__register_atfork);
int libc_atfork(void (*)(void), void (*)(void), void (*)(void)) IMPORT(pthread_atfork);
void *libc_dlsym(void *, const char *) IMPORT(dlsym);
int libc_iterate(int (*)(struct dl_phdr_info *, size_t, void *), void *) IMPORT(dl_iterate_phdr);
int libc_backtrace(void **, int) IMPORT(backtrace);
int *libc_errno(void) IMPORT(__errno_location);
char *libc_strdup(const char *) IMPORT(strdup);
extern char **libc_environ IMPORT(environ);

extern const char code_start[] __asm__("__ehdr_start") __attribute__((visibility("hidden")));
extern const char code_end[] __asm__("_etext") __attribute__((visibility("hidden")));

/* No variable may start out as a pointer, since nothing relocates the library in a static program.
 */
enum form form;
struct guard_control *control;
struct allocator next;
bool process_has_begun, process_is_ready;

static struct guard_control own_control;
static uint64_t libc_start, libc_size;
static bool can_unwind, is_child;
static _Atomic uint64_t lock_owner, unwinder;
static unsigned lock_depth;

static uint64_t thread_pointer(void)
{
    uint64_t self;

    __asm__("mov %%fs:0, %0" : "=r"(self));
    return self;
}

void process_lock(void)
{
    uint64_t self = thread_pointer();

    for (uint64_t owner = 0;
         !atomic_compare_exchange_strong(&lock_owner, &owner, self) && owner != self; owner = 0)
        sys(__NR_sched_yield);
    lock_depth++;
}

void process_unlock(void)
{
    if (--lock_depth == 0)
        atomic_store_explicit(&lock_owner, 0, memory_order_release);
}

bool process_is_libc(uint64_t address)
{
    return address - libc_start < libc_size;
}

void process_set_errno(int value)
{
    if (libc_errno)
        *libc_errno() = value;
}

uint32_t process_note_stack(uint64_t frames[GUARD_FRAMES], const uint64_t *frame)
{
    void *found[OWN_FRAMES + GUARD_FRAMES];
    uint32_t site = *frame % GUARD_PAGE;
    uint64_t nobody = 0;

    frames[0] = *frame;
    /* The unwinder may allocate. A thread that meets another's turn goes without callers. */
    if (!can_unwind || !control->wants_stacks ||
        !atomic_compare_exchange_strong(&unwinder, &nobody, 1))
        return site;
    int count = libc_backtrace(found, OWN_FRAMES + GUARD_FRAMES), first = 0;
    unwinder = 0;
    while (first < count && (uint64_t)found[first] != *frame)
        first++;
    for (int i = 1; i < GUARD_FRAMES && first + i < count; i++)
        frames[i] = (uint64_t)found[first + i];
    for (uint32_t words = 1; frames[1] && words <= MAX_SITE_WORDS; words++)
        if (frame[words] == frames[1])
            return site | (uint32_t)(frames[1] % GUARD_PAGE) << 12 | words << 24;
    return site;
}

static bool skip(const char **at, const char *prefix)
{
    const char *text = *at;

    while (*prefix && *text == *prefix)
        text++, prefix++;
    *at = *prefix ? *at : text;
    return !*prefix;
}

static void read_setting(const char *at, struct guard_setting *setting)
{
    static const char names[][12] = GUARD_LAYOUT_NAMES;

    for (unsigned i = 0; i < sizeof(names) / sizeof(*names); i++)
        if (skip(&at, names[i]))
            setting->layout = (enum guard_layout)i;
    setting->aligned = skip(&at, ":") ? read_hex(&at) : 0;
    setting->patterned = skip(&at, ",pattern");
    setting->finds_leaks = skip(&at, ",leaks");
    setting->starts_late = skip(&at, ",late");
    while (setting->excuses.count < GUARD_MAX_EXCUSES && skip(&at, ",")) {
        struct guard_excuse *excuse = &setting->excuses.of[setting->excuses.count++];
        excuse->site = (uint32_t)read_hex(&at);
        excuse->allowances = skip(&at, "-") ? (uint32_t)read_hex(&at) : 0;
        excuse->room_after = skip(&at, "-") ? (uint16_t)read_hex(&at) : 0;
        excuse->room_before = skip(&at, "-") ? (uint16_t)read_hex(&at) : 0;
    }
}

static void take_variable(const char *line)
{
    if (!skip(&line, GUARD_VARIABLE "="))
        return;
    if (*line != '/') {
        read_setting(line, &own_control.setting);
        return;
    }
    long fd = sys(__NR_open, line, O_RDWR | O_CLOEXEC);
    long shared = sys(__NR_mmap, CONTROL_ADDRESS, sizeof(*control), PROT_READ | PROT_WRITE,
                      MAP_SHARED, fd, 0);
    sys(__NR_close, fd);
    /* A child that has lost its way to the host does not know what it may be refused. */
    if (sys_failed(shared))
        own_control.setting.layout = GUARD_UNCHECKED;
    else
        control = (struct guard_control *)shared;
}

static enum form choose_form(void)
{
    static char line[2048];

    control = &own_control;
    own_control.setting.aligned = GUARD_ALL_ALIGNED;
    /* The loader may allocate before the C library knows the environment. */
    read_lines("/proc/self/environ", '\0', line, sizeof(line), take_variable);
    control->loaded = true;
    if (control->uses_arena) {
        bool has_arena = libc_iterate && arena_open();
        control->lacks_arena |= !has_arena;
        return has_arena ? FORM_ARENA : FORM_PASSIVE;
    }
    if (map_memory(GUARD_STRICT_BASE, GUARD_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE) !=
        GUARD_STRICT_BASE)
        return FORM_PASSIVE;
    *STATE = (struct guard_state){GUARD_STATE_MAGIC, (uint64_t)code_start,
                                  .code_end = (uint64_t)code_end};
    return FORM_STRICT;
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

/* An old glibc has no dlsym of its own. The word before a block is its size, with flags. */
static size_t glibc_usable_size(void *block)
{
    size_t word = ((const size_t *)block)[-1];

    return (word & ~(size_t)7) - (word & 2 ? 16 : 8);
}

/* A malloc in another library has functions that would not know our blocks. */
static void find_next_allocator(void)
{
    /* A function that no sanitizer and no other allocator stands in for. */
    libc_iterate(find_libc,
                 libc_dlsym ? libc_dlsym(RTLD_NEXT, "getloadavg") : (void *)glibc_malloc);
    if (!libc_dlsym)
        return;
    next = (struct allocator){
        libc_dlsym(RTLD_NEXT, "malloc"),   libc_dlsym(RTLD_NEXT, "calloc"),
        libc_dlsym(RTLD_NEXT, "memalign"), libc_dlsym(RTLD_NEXT, "realloc"),
        libc_dlsym(RTLD_NEXT, "free"),     libc_dlsym(RTLD_NEXT, "malloc_usable_size")};
    if (!process_is_libc((uint64_t)next.malloc)) {
        control->has_rival = true;
        form = FORM_PASSIVE;
    }
}

void process_begin(void)
{
    if (form == FORM_UNKNOWN) {
        if (glibc_malloc)
            next = (struct allocator){glibc_malloc,  glibc_calloc, glibc_memalign,
                                      glibc_realloc, glibc_free,   glibc_usable_size};
        form = choose_form();
    }
    if (libc_iterate && glibc_malloc && !libc_environ) /* glibc itself is not ready */
        return;
    process_has_begun = true;
    process_is_ready = !libc_iterate;
    if (libc_iterate)
        find_next_allocator();
}

static void before_fork(void)
{
    process_lock();
    if (form == FORM_ARENA)
        arena_before_fork();
}

static void after_fork_in_parent(void)
{
    if (form == FORM_ARENA)
        arena_after_fork(false);
    process_unlock();
}

static void after_fork_in_child(void)
{
    is_child = true;
    if (form == FORM_ARENA)
        arena_after_fork(true);
    process_unlock();
}

/* See CHECK_SIGNAL. All other signals but SIGABRT and the agent's are blocked. */
static void on_check_signal(int signal, siginfo_t *info)
{
    int order = info->si_code == SI_QUEUE ? info->si_value.sival_int : 0;

    (void)signal;
    if (order != CHECK_AND_EXIT && order != CHECK_AND_SLEEP)
        return;
    ptortoise_guard_check();
    if (order == CHECK_AND_EXIT)
        sys_exit(0);
    for (;;)
        sys(__NR_pause);
}

__attribute__((naked)) static void return_from_signal(void)
{
    __asm__("mov $15, %eax; syscall"); /* rt_sigreturn */
}

static void await_check_signal(void)
{
    const uint64_t open = SIGNAL_BIT(SIGABRT) | SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) |
                          SIGNAL_BIT(SIGSYS) | SIGNAL_BIT(SIGTRAP);
    const struct handler handler = {(uint64_t)on_check_signal,
                                    SA_SIGINFO | SA_RESTART | KERNEL_SA_RESTORER,
                                    (uint64_t)return_from_signal, ~open};
    struct handler old = {0};

    sys(__NR_rt_sigaction, CHECK_SIGNAL, 0, &old, sizeof(open));
    if (old.function <= HANDLER_IGNORE)
        sys(__NR_rt_sigaction, CHECK_SIGNAL, &handler, 0, sizeof(open));
}

/* A malloc in the program comes before ours, so the C library's calls do not reach us. */
__attribute__((constructor)) static void start(void)
{
    int saved_errno = *libc_errno();
    void *frame;

    if (!process_has_begun)
        process_begin();
    uint64_t n_before = control->n_blocks;
    static char *volatile kept;
    kept = libc_strdup("");
    control->has_rival |= kept && control->n_blocks == n_before;
    if (glibc_atfork)
        glibc_atfork(before_fork, after_fork_in_parent, after_fork_in_child, NULL);
    else
        libc_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
    /* The first call loads the unwinder. */
    can_unwind = control->wants_stacks && libc_backtrace && libc_backtrace(&frame, 1) > 0;
    *libc_errno() = saved_errno;
    await_check_signal();
    process_is_ready = true;
}

static void check_heap(bool at_normal_exit)
{
    /* A signal handler may exit while its thread is halfway through a change. */
    if (form < FORM_ARENA || lock_owner == thread_pointer())
        return;
    process_lock();
    if (form == FORM_ARENA)
        arena_check_all();
    else
        blocks_check_all();
    /* A child that has not called exec holds blocks that its parent frees. */
    if (form == FORM_STRICT && at_normal_exit && control->setting.finds_leaks && !is_child)
        leaks_find();
    process_unlock();
}

void ptortoise_guard_check(void)
{
    check_heap(false);
}

__attribute__((destructor)) static void finish(void)
{
    check_heap(true);
}

/* NOLINTBEGIN(bugprone-reserved-identifier,readability-redundant-declaration) */
EXPORTED _Noreturn void _exit(int status);
EXPORTED _Noreturn void _Exit(int status) __attribute__((alias("_exit")));

/* A static program comes here from `exit` too. */
void _exit(int status)
{
    check_heap(!libc_iterate);
    sys_exit(status);
}
/* NOLINTEND(bugprone-reserved-identifier,readability-redundant-declaration) */
