/*
 * The driver of --call. Executed, it loads a library or a static program; preloaded, it takes the
 * place of a program's main. It uses only what every C library since glibc 2.17 has, and names no
 * symbol version.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "agent/call/static_program.h"
#include "agent/core/sys.h"

#define EXIT_CANNOT_CALL 127

typedef uint64_t function(uint64_t, ...);
typedef int main_function(int, char **, char **);
typedef int start_function(main_function *, int, char **, void *, void *, void *, void *);

start_function __libc_start_main; /* NOLINT(bugprone-reserved-identifier,cert-*) */

__attribute__((section(".interp"), used)) static const char loader[] = CALL_GLIBC_LOADER;

static const struct call_file *file;
static struct call_plan plan;
static uint64_t base; /* what to add to a vaddr */
static void *(*allocate)(size_t) = malloc;
static void (*release)(void *) = free;
static uint64_t cells[CALL_MAX_CELLS];
static function *functions[CALL_MAX_STEPS];

static _Noreturn void fail(const char *path, enum call_failure failure, const char *detail)
{
    struct call_report report = {.failure = failure};

    strncpy(report.detail, detail, sizeof(report.detail) - 1);
    sys(__NR_write, sys(__NR_open, path, O_WRONLY), &report, sizeof(report));
    sys_exit(EXIT_CANNOT_CALL);
}

static void find_functions(const char *path)
{
    const char *library = plan.library[0] ? plan.library : NULL;
    void *handle = dlopen(library, RTLD_NOW | RTLD_GLOBAL);

    /* A library may name a function that nothing defines, and never call it. */
    if (!handle && !(handle = dlopen(library, RTLD_LAZY | RTLD_GLOBAL)))
        fail(path, CALL_NO_LIBRARY, dlerror());
    base = ((const struct link_map *)handle)->l_addr;
    for (unsigned i = 0; i < plan.n_steps; i++) {
        const struct call_step *step = &plan.steps[i];
        const char *name = plan.text + step->name;
        /* The program's allocator goes before that of a library's own C library. */
        void *found = step->vaddr ? (void *)(base + step->vaddr) : dlsym(RTLD_DEFAULT, name);
        if (!found)
            fail(path, CALL_NO_FUNCTION, name);
        functions[i] = (function *)found;
    }
}

static void fill_cells(void)
{
    for (unsigned i = 0; i < plan.n_cells; i++) {
        const struct call_cell *cell = &plan.cells[i];
        cells[i] = cell->kind == CELL_TEXT      ? (uint64_t)(plan.text + cell->value)
                   : cell->kind == CELL_POINTER ? (uint64_t)&cells[cell->value]
                                                : cell->value;
    }
    cells[CELL_PATH] = (uint64_t)plan.input_path;
}

static void make_calls(unsigned first, unsigned end)
{
    for (unsigned i = first; i < end; i++) {
        const struct call_step *step = &plan.steps[i];
        uint64_t a[CALL_MAX_ARGUMENTS] = {0};
        for (unsigned k = 0; k < step->n_arguments; k++)
            a[k] = cells[step->arguments[k]];
        cells[step->result] =
            functions[i](a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11]);
    }
}

/* Runs begin, and probes set their breakpoints, at the first system call that names the input. */
static void mark_start_point(void)
{
    if (plan.input_path[0])
        sys(__NR_stat, plan.input_path, NULL);
    else
        sys(__NR_lseek, STDIN_FILENO, 0, SEEK_CUR);
}

/* In a block of exactly its size, so that a read past its end is seen. */
static char *copy_input(enum call_input form)
{
    bool is_string = form == CELL_STRING;
    size_t size = file->size;

    if (!(plan.forms >> form & 1))
        return NULL;
    char *copy = allocate(size + is_string);
    if (!copy && (size || is_string))
        sys_exit(EXIT_CANNOT_CALL);
    if (size)
        memcpy(copy, file->input, size);
    if (is_string)
        copy[size] = '\0';
    cells[form] = (uint64_t)copy;
    return copy;
}

static void run(int argc, char **argv)
{
    fill_cells();
    if (plan.initialize)
        ((int (*)(int *, char ***))(base + plan.initialize))(&argc, &argv);
    make_calls(0, plan.n_set_up_steps);

    mark_start_point();
    char *data = copy_input(CELL_DATA), *string = copy_input(CELL_STRING);
    cells[CELL_SIZE] = file->size;
    make_calls(plan.n_set_up_steps, plan.n_steps);
    if (plan.frees_input && release) {
        release(data);
        release(string);
    }
}

/* For a static program whose allocator has no name: zeroes that end at a page which faults. */
static void *allocate_before_fence(size_t size)
{
    uint64_t room = PAGE_UP(size);
    long pages = sys(__NR_mmap, 0, room + PAGE_UP(1), PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (sys_failed(pages))
        return NULL;
    sys(__NR_mprotect, (uint64_t)pages + room, PAGE_UP(1), PROT_NONE);
    return (char *)pages + room - size;
}

static char **static_argv;

/* musl gives its constructors no arguments. */
static void run_in_static_program(int argc, char **argv, char **environment)
{
    ((constructor *)(base + plan.layout.constructor))(argc, argv, environment);
    run(((const int *)(static_argv - 1))[0], static_argv);
    if (plan.layout.exit)
        ((void (*)(int))(base + plan.layout.exit))(0);
    sys_exit(0);
}

static _Noreturn void enter_static_program(const char *path, char **argv, char **environment)
{
    const struct call_static *layout = &plan.layout;
    const char *program = getenv(CALL_STATIC_VARIABLE);
    uint64_t entry =
        static_program_load(program, layout, run_in_static_program, environment, &base);

    if (!entry)
        fail(path, CALL_NO_LIBRARY, "its segments cannot be mapped");
    for (unsigned i = 0; i < plan.n_steps; i++) {
        const struct call_step *step = &plan.steps[i];
        if (!step->vaddr && strcmp(plan.text + step->name, "calloc") != 0)
            fail(path, CALL_NO_FUNCTION, plan.text + step->name);
        functions[i] =
            (function *)(step->vaddr ? base + step->vaddr : (uint64_t)allocate_before_fence);
    }
    allocate = layout->malloc ? (void *(*)(size_t))(base + layout->malloc) : allocate_before_fence;
    release = layout->malloc && layout->free ? (void (*)(void *))(base + layout->free) : NULL;
    static_argv = argv;
    static_program_enter(entry, argv);
}

static int drive(int argc, char **argv, char **environment)
{
    char *path = getenv(CALL_VARIABLE);
    long fd = sys(__NR_open, path, O_RDONLY);
    long address = sys(__NR_mmap, 0, sizeof(*file), PROT_READ, MAP_SHARED, fd, 0);

    if (!path || sys_failed(address))
        return EXIT_CANNOT_CALL;
    sys(__NR_close, fd);
    path[-2] = '_'; /* under another name, so that the programs that it starts keep their main */
    file = (const struct call_file *)address;
    plan = file->plan;
    (void)environment; /* a constructor may have moved it away from the stack */
    if (plan.layout.constructor)
        enter_static_program(path, argv, argv + argc + 1);
    find_functions(path);
    run(argc, argv);
    return 0;
}

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-*) */
int __libc_start_main(main_function *main, int argc, char **argv, void *init, void *fini,
                      void *loader_fini, void *stack_end)
{
    start_function *next = (start_function *)dlsym(RTLD_NEXT, "__libc_start_main");
    bool drives = false;

    /* musl has no getenv yet. */
    for (char **variable = argv + argc + 1; *variable; variable++)
        drives |= strncmp(*variable, CALL_VARIABLE "=", sizeof(CALL_VARIABLE)) == 0;
    return next(drives ? drive : main, argc, argv, init, fini, loader_fini, stack_end);
}
