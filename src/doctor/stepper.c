#include "doctor/stepper.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/personality.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/array.h"
#include "base/strings.h"
#include "target/environment.h"

#define NAME_SIZE 256

struct stepped_place {
    int file; /* an index into `names`, or -1 outside the traced files */
    uint64_t vaddr;
};

struct step {
    struct stepped_place from, to;
};

struct module_span {
    uint64_t start, end;
    struct stepped_place place;
};

struct task {
    pid_t tid;
    struct stepped_place branch; /* the instruction being stepped, if that is a traced branch */
};

struct stepper {
    bool (*is_traced)(const char *file_name);
    ARRAY(struct task) tasks;
    strings names;
    ARRAY(struct step) steps;
    ARRAY(struct module_span) spans;
    pid_t spans_of; /* the task whose traced code `spans` lists, or 0 */
};

static FILE *open_proc(pid_t tid, const char *name)
{
    char path[64];

    snprintf(path, sizeof(path), "/proc/%d/%s", (int)tid, name);
    return fopen(path, "re");
}

static bool vaddr_of_offset(const char *path, uint64_t offset, uint64_t *vaddr)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    Elf64_Ehdr header = {0};
    Elf64_Phdr segment;
    bool found = false;

    if (fd < 0)
        return false;
    if (read(fd, &header, sizeof(header)) != sizeof(header))
        header.e_phnum = 0;
    for (unsigned i = 0; i < header.e_phnum && !found; i++) {
        off_t at = (off_t)(header.e_phoff + i * sizeof(segment));
        found = pread(fd, &segment, sizeof(segment), at) == sizeof(segment) &&
                segment.p_type == PT_LOAD && segment.p_flags & PF_X &&
                offset < segment.p_offset + segment.p_filesz;
        if (found)
            *vaddr = segment.p_vaddr - segment.p_offset + offset;
    }
    close(fd);
    return found;
}

static int name_index(struct stepper *stepper, const char *name)
{
    for (size_t i = 0; i < stepper->names.count; i++)
        if (strcmp(stepper->names.items[i], name) == 0)
            return (int)i;
    array_push(&stepper->names, mem_strdup(name));
    return (int)stepper->names.count - 1;
}

static void read_spans(struct stepper *stepper, pid_t tid)
{
    FILE *maps = open_proc(tid, "maps");
    char line[4096 + NAME_SIZE];

    stepper->spans.count = 0;
    stepper->spans_of = tid;
    while (maps && fgets(line, sizeof(line), maps)) {
        char *path = strchr(line, '/'), *rest = NULL;
        struct module_span span = {.start = strtoull(line, &rest, 16)};
        span.end = strtoull(rest + 1, &rest, 16);
        if (!path || rest[3] != 'x')
            continue;
        path[strcspn(path, "\n")] = '\0';
        const char *name = strrchr(path, '/') + 1;
        if (stepper->is_traced(name) &&
            vaddr_of_offset(path, strtoull(rest + 5, NULL, 16), &span.place.vaddr)) {
            span.place.file = name_index(stepper, name);
            array_push(&stepper->spans, span);
        }
    }
    if (maps)
        fclose(maps);
}

static struct stepped_place locate(struct stepper *stepper, pid_t tid, uint64_t address)
{
    if (stepper->spans_of != tid)
        read_spans(stepper, tid);
    for (size_t i = 0; i < stepper->spans.count; i++) {
        const struct module_span *span = &stepper->spans.items[i];
        if (address >= span->start && address < span->end)
            return (struct stepped_place){span->place.file,
                                          span->place.vaddr + address - span->start};
    }
    return (struct stepped_place){-1, 0};
}

/* By the opcode map of the Intel manual, volume 2, appendix A. */
static bool is_branch(pid_t tid, uint64_t address)
{
    static const char prefixes[] = "\x26\x2e\x36\x3e\x64\x65\x66\x67\xf0\xf2\xf3";
    long words[3];

    for (int i = 0; i < 3; i++)
        words[i] = ptrace(PTRACE_PEEKTEXT, tid, (address & ~7ULL) + 8ULL * i, 0);
    const uint8_t *at = (const uint8_t *)words + address % 8, *last = at + 14;
    while (at < last && (memchr(prefixes, *at, sizeof(prefixes) - 1) || (*at & 0xf0) == 0x40))
        at++;
    unsigned extension = at[1] >> 3 & 7;
    return (at[0] & 0xf0) == 0x70 || (at[0] == 0x0f && (at[1] & 0xf0) == 0x80) ||
           (at[0] & 0xfc) == 0xe0 || at[0] == 0xe8 || at[0] == 0xe9 || at[0] == 0xeb ||
           at[0] == 0xc2 || at[0] == 0xc3 || (at[0] == 0xff && (extension == 2 || extension == 4));
}

static bool is_caught(pid_t tid, int signal)
{
    FILE *status = open_proc(tid, "status");
    char line[NAME_SIZE];
    bool caught = false;

    while (status && fgets(line, sizeof(line), status))
        if (strncmp(line, "SigCgt:", 7) == 0)
            caught = strtoull(line + 7, NULL, 16) >> (signal - 1) & 1;
    if (status)
        fclose(status);
    return caught;
}

static struct task *task_of(struct stepper *stepper, pid_t tid, bool *is_new)
{
    *is_new = false;
    for (size_t i = 0; i < stepper->tasks.count; i++)
        if (stepper->tasks.items[i].tid == tid)
            return &stepper->tasks.items[i];
    *is_new = true;
    array_push(&stepper->tasks, (struct task){.tid = tid, .branch.file = -1});
    return &stepper->tasks.items[stepper->tasks.count - 1];
}

static void step_on(struct stepper *stepper, pid_t tid, int status)
{
    struct user_regs_struct regs = {0};
    siginfo_t info = {0};
    bool is_new = false;
    struct task *task = task_of(stepper, tid, &is_new);
    int signal = WSTOPSIG(status);

    if (status >> 16) { /* an event, in the middle of a system call */
        ptrace(PTRACE_SINGLESTEP, tid, 0, 0);
        return;
    }
    ptrace(PTRACE_GETREGS, tid, 0, &regs);
    ptrace(PTRACE_GETSIGINFO, tid, 0, &info);
    bool stepped = signal == SIGTRAP && info.si_code > 0 && info.si_code != SI_KERNEL;
    if ((long)regs.orig_rax >= 0) /* after a system call, the mappings may differ */
        stepper->spans_of = 0;
    struct stepped_place here = locate(stepper, tid, regs.rip);
    if (stepped && task->branch.file >= 0 && here.file >= 0)
        array_push(&stepper->steps, (struct step){task->branch, here});

    if (stepped || is_new)
        signal = 0;
    /* With a handler, the next step ends at its start, and this instruction has not run. */
    bool pending =
        here.file >= 0 && is_branch(tid, regs.rip) && !(signal && is_caught(tid, signal));
    task->branch = pending ? here : (struct stepped_place){-1, 0};
    ptrace(PTRACE_SINGLESTEP, tid, 0, signal);
}

static _Noreturn void become_program(char *const *argv, const char *stdin_path)
{
    setpgid(0, 0);
    dup2(open(stdin_path ? stdin_path : "/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDOUT_FILENO);
    dup2(STDOUT_FILENO, STDERR_FILENO);
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    /* A static program's start-up reads each variable, so it gets those that a traced one gets. */
    strings settings = environment_for(&(struct target){0}, (struct environment_options){0});
    for (size_t i = 0; i < settings.count; i++)
        putenv(settings.items[i]);
    personality(ADDR_NO_RANDOMIZE);
    ptrace(PTRACE_TRACEME, 0, 0, 0);
    execv(argv[0], argv);
    _exit(127);
}

static bool run_to_entry(pid_t pid, int *status)
{
    FILE *auxv = open_proc(pid, "auxv");
    Elf64_auxv_t item = {0};
    struct user_regs_struct regs;

    while (auxv && fread(&item, sizeof(item), 1, auxv) == 1 && item.a_type != AT_ENTRY)
        continue;
    if (auxv)
        fclose(auxv);
    uint64_t entry = item.a_un.a_val;
    long original = ptrace(PTRACE_PEEKTEXT, pid, entry, 0);
    ptrace(PTRACE_POKETEXT, pid, entry, (original & ~0xffL) | 0xcc);
    ptrace(PTRACE_CONT, pid, 0, 0);
    if (waitpid(pid, status, 0) != pid || !WIFSTOPPED(*status) ||
        ptrace(PTRACE_GETREGS, pid, 0, &regs) || regs.rip != entry + 1)
        return false;
    regs.rip = entry;
    ptrace(PTRACE_POKETEXT, pid, entry, original);
    return ptrace(PTRACE_SETREGS, pid, 0, &regs) == 0;
}

static int compare_places(const struct stepped_place *a, const struct stepped_place *b,
                          char *const *names)
{
    int order = a->file == b->file ? 0 : strcmp(names[a->file], names[b->file]);

    return order ? order : (a->vaddr > b->vaddr) - (a->vaddr < b->vaddr);
}

static int compare_steps(const void *left, const void *right, void *names)
{
    const struct step *a = left, *b = right;
    int order = compare_places(&a->from, &b->from, names);

    return order ? order : compare_places(&a->to, &b->to, names);
}

static char *print_steps(struct stepper *stepper)
{
    struct step *steps = stepper->steps.items;
    char **names = stepper->names.items, *text = NULL;
    size_t size = 0, count = stepper->steps.count;
    FILE *out = mem_stream(&text, &size);

    if (count)
        qsort_r(steps, count, sizeof(*steps), compare_steps, names);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && compare_steps(&steps[first], &steps[end], names) == 0)
            end++;
        fprintf(out, "%s+0x%" PRIx64 " %s+0x%" PRIx64 " %zu\n", names[steps[first].from.file],
                steps[first].from.vaddr, names[steps[first].to.file], steps[first].to.vaddr,
                end - first);
    }
    fclose(out);
    return text;
}

int stepper_run(char *const *argv, const char *stdin_path, bool (*is_traced)(const char *file_name),
                struct stepping *out, struct error *err)
{
    struct stepper stepper = {.is_traced = is_traced};
    int status = 0;
    pid_t root = fork();

    if (root == 0)
        become_program(argv, stdin_path);
    if (root < 0)
        return error_errno(err, "cannot start %s", argv[0]);
    if (waitpid(root, &status, 0) != root || !WIFSTOPPED(status) || !run_to_entry(root, &status)) {
        if (WIFSTOPPED(status) && kill(root, SIGKILL) == 0)
            waitpid(root, NULL, 0);
        return error_set(err, "%s did not reach its entry point under ptrace", argv[0]);
    }
    ptrace(PTRACE_SETOPTIONS, root, 0,
           PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC |
               PTRACE_O_EXITKILL);
    for (pid_t tid = root; tid > 0; tid = waitpid(-root, &status, __WALL)) {
        if (WIFSTOPPED(status))
            step_on(&stepper, tid, status);
        else if (tid == root)
            out->wait_status = status;
    }

    out->edges = print_steps(&stepper);
    strings_free(&stepper.names);
    array_free(&stepper.tasks);
    array_free(&stepper.steps);
    array_free(&stepper.spans);
    return 0;
}
