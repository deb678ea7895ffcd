/* What the host tells the driver of --call: a file in memory with the calls to make and the input.
 */
#ifndef AGENT_CALL_PLAN_H
#define AGENT_CALL_PLAN_H

#include <stdbool.h>
#include <stdint.h>

/* Holds the file's path. */
#define CALL_VARIABLE "PTORTOISE_CALL"
/* And this that of a static program, or of its copy under the heap guard. */
#define CALL_STATIC_VARIABLE "PTORTOISE_CALLED"
#define CALL_GLIBC_LOADER "/lib64/ld-linux-x86-64.so.2"
#define CALL_MUSL_LOADER "/lib/ld-musl-x86_64.so.1"

#define CALL_MAX_STEPS 32
#define CALL_MAX_ARGUMENTS 12
#define CALL_MAX_CELLS 128
#define CALL_MAX_INPUT (1 << 20)
#define CALL_PATH_SIZE 4096
#define CALL_TEXT_SIZE 4096

/* Every value lies in a cell of 64 bits. The first four are the forms of the input. */
enum call_input {
    CELL_DATA,
    CELL_SIZE,
    CELL_STRING,
    CELL_PATH,
};
#define CALL_INPUT_CELLS 4

enum call_cell_kind {
    CELL_NUMBER,
    CELL_TEXT,    /* the value is an offset in the plan's text */
    CELL_POINTER, /* the value is the index of the cell that it points to */
};

struct call_step {
    uint64_t vaddr; /* in the target's file; 0 if only the loader can find it */
    uint16_t name;  /* an offset in the text */
    uint8_t arguments[CALL_MAX_ARGUMENTS], result; /* cells */
    uint8_t n_arguments;
};

/* Of a static program, as vaddrs. A function is 0 if it has no symbol. */
struct call_static {
    uint64_t constructor, constructor_at; /* the last one, and the word that names it */
    uint64_t malloc, free, exit;
};

struct call_plan {
    char library[CALL_PATH_SIZE];    /* empty if the functions are the program's */
    char input_path[CALL_PATH_SIZE]; /* empty unless the input is in a file too */
    char text[CALL_TEXT_SIZE];
    struct call_cell {
        uint64_t value;
        enum call_cell_kind kind;
    } cells[CALL_MAX_CELLS];
    struct call_step steps[CALL_MAX_STEPS];
    unsigned n_cells, n_steps, text_size;
    unsigned n_set_up_steps;   /* those before the first that takes the input */
    unsigned forms;            /* a bit for each enum call_input that is used */
    uint64_t initialize;       /* the vaddr of LLVMFuzzerInitialize, or 0 */
    struct call_static layout; /* zeroes for any other file */
    bool frees_input;
};

enum call_failure {
    CALL_WORKS,
    CALL_NO_LIBRARY,  /* `detail` is the loader's message */
    CALL_NO_FUNCTION, /* `detail` is the name */
};

struct call_file {
    struct call_report {
        enum call_failure failure;
        char detail[512];
    } report; /* the driver's */
    struct call_plan plan;
    uint64_t size;
    uint8_t input[CALL_MAX_INPUT];
};

#endif
