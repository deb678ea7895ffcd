/* What `ptortoise doctor` has found out. */
#ifndef DOCTOR_DIAGNOSIS_H
#define DOCTOR_DIAGNOSIS_H

#include "base/array.h"
#include "base/error.h"

enum grade {
    GRADE_OK,
    GRADE_NOTE,   /* fuzzing works, but more slowly or with a limit */
    GRADE_NO,     /* a tracer cannot be used here */
    GRADE_FAILED, /* a tracer gave a wrong answer */
};

struct remark {
    enum grade grade;
    char topic[32];
    struct error text; /* the fact, and any remedy */
    char *evidence;    /* for the bug report, or NULL */
};

/* Zeroed, it is empty. */
struct diagnosis {
    ARRAY(struct remark) remarks;
};

/* The remark is valid until the next is added. */
struct remark *diagnosis_add(struct diagnosis *diagnosis, enum grade grade, const char *topic,
                             const char *format, ...) __attribute__((format(printf, 4, 5)));
struct remark *diagnosis_add_error(struct diagnosis *diagnosis, enum grade grade, const char *topic,
                                   const struct error *err);
void diagnosis_free(struct diagnosis *diagnosis);

/* A row of a table, with the remedy below. The caller frees it. */
char *remark_text(const struct remark *remark);

#endif
