/* The input of the self-test's program. */
#ifndef DOCTOR_SPECIMEN_PROTOCOL_H
#define DOCTOR_SPECIMEN_PROTOCOL_H

#include <stdint.h>

enum habit {
    HABIT_MIXED, /* every kind of branch, a callback, a system call and a signal */
    HABIT_LOOP,  /* `rounds` equal rounds */
    HABIT_FAULT,
    HABIT_THREAD,
    HABIT_FORK,
    HABIT_EXEC, /* of the program that the first argument names */
};
#define HABIT_COUNT 6

struct specimen_request {
    uint32_t habit, rounds;
};

#endif
