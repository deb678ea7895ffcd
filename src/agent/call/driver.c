/*
 * The driver of --call. Executed, it loads a library; preloaded, it takes the place of a program's
 * main. It uses only what every C library since glibc 2.17 has, and names no symbol version.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "agent/call_plan.h"
#include "agent/core/sys.h"

#define EXIT_CANNOT_CALL 127

typedef uint64_t function(uint64_t, ...);
typedef int main_function(int, char **, char **);
typedef int start_function(main_function *, int, char **, void *, void *, void *, void *);

start_function __libc_start_main; /* NOLINT(bugprone-reserved-identifier,cert-*) */

__attribute__((section(".interp"), used)) static const char loader[] = CALL_GLIBC_LOADER;

static struct call_plan plan;
static uint64_t cells[CALL_MAX_CELLS];
static function *functions[CALL_MAX_STEPS];

static _Noreturn void fail(const char *path, enum call_failure failure, const char *detail)
{
    struct call_report report = {.failure = failure};

    strncpy(report.detail, detail, sizeof(report.detail) - 1);
    sys(__NR_write, sys(__NR_open, path, O_WRONLY), &report, sizeof(report));
    sys_exit(EXIT_CANNOT_CALL);
}

/* Returns what to add to a vaddr. */
static uint64_t find_functions(const char *path)
{
    const char *library = plan.library[0] ? plan.library : NULL;
    void *handle = dlopen(library, RTLD_NOW | RTLD_GLOBAL);

    /* A library may name a function that nothing defines, and never call it. */
    if (!handle && !(handle = dlopen(library, RTLD_LAZY | RTLD_GLOBAL)))
        fail(path, CALL_NO_LIBRARY, dlerror());
    uint64_t base = ((const struct link_map *)handle)->l_addr;
    for (unsigned i = 0; i < plan.n_steps; i++) {
        const struct call_step *step = &plan.steps[i];
        const char *name = plan.text + step->name;
        /* The program's allocator goes before that of a library's own C library. */
        void *found = step->vaddr ? (void *)(base + step->vaddr) : dlsym(RTLD_DEFAULT, name);
        if (!found)
            fail(path, CALL_NO_FUNCTION, name);
        functions[i] = (function *)found;
    }
    return base;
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
static char *copy_input(const struct call_file *file, enum call_input form)
{
    bool is_string = form == CELL_STRING;

    if (!(plan.forms >> form & 1))
        return NULL;
    char *copy = malloc(file->size + is_string);
    if (!copy && file->size + is_string)
        sys_exit(EXIT_CANNOT_CALL);
    if (file->size)
        memcpy(copy, file->input, file->size);
    if (is_string)
        copy[file->size] = '\0';
    cells[form] = (uint64_t)copy;
    return copy;
}

static int drive(int argc, char **argv, char **environment)
{
    const char *path = getenv(CALL_VARIABLE);
    long fd = sys(__NR_open, path, O_RDONLY);
    long address = sys(__NR_mmap, 0, sizeof(struct call_file), PROT_READ, MAP_SHARED, fd, 0);
    const struct call_file *file = (const struct call_file *)address;

    (void)environment;
    if (sys_failed(address))
        return EXIT_CANNOT_CALL;
    sys(__NR_close, fd);
    unsetenv(CALL_VARIABLE); /* the programs that it starts keep their main */
    plan = file->plan;
    uint64_t base = find_functions(path);
    fill_cells();
    if (plan.initialize)
        ((int (*)(int *, char ***))(base + plan.initialize))(&argc, &argv);
    make_calls(0, plan.n_set_up_steps);

    mark_start_point();
    char *data = copy_input(file, CELL_DATA), *string = copy_input(file, CELL_STRING);
    cells[CELL_SIZE] = file->size;
    make_calls(plan.n_set_up_steps, plan.n_steps);
    if (plan.frees_input) {
        free(data);
        free(string);
    }
    return 0; /* NOLINT(clang-analyzer-unix.Malloc): the function may have taken the input over */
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
