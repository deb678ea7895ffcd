#include "doctor/diagnosis.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

#define GRADE_WIDTH 7
#define TOPIC_WIDTH 15

struct remark *diagnosis_add(struct diagnosis *diagnosis, enum grade grade, const char *topic,
                             const char *format, ...)
{
    struct error text = {0};
    va_list args;

    va_start(args, format);
    vsnprintf(text.cause, sizeof(text.cause), format, args);
    va_end(args);
    return diagnosis_add_error(diagnosis, grade, topic, &text);
}

struct remark *diagnosis_add_error(struct diagnosis *diagnosis, enum grade grade, const char *topic,
                                   const struct error *err)
{
    struct remark remark = {.grade = grade, .text = *err};

    snprintf(remark.topic, sizeof(remark.topic), "%s", topic);
    array_push(&diagnosis->remarks, remark);
    return &diagnosis->remarks.items[diagnosis->remarks.count - 1];
}

void diagnosis_free(struct diagnosis *diagnosis)
{
    for (size_t i = 0; i < diagnosis->remarks.count; i++)
        free(diagnosis->remarks.items[i].evidence);
    array_free(&diagnosis->remarks);
}

static char *append_line(char *text, const char *grade, const char *topic, const char *line)
{
    char *safe = text_printable(line);
    char *longer = mem_printf("%s%-*s%-*s%s\n", text, GRADE_WIDTH, grade, TOPIC_WIDTH, topic, safe);

    free(safe);
    free(text);
    return longer;
}

char *remark_text(const struct remark *remark)
{
    static const char *const grades[] = {"ok", "note", "no", "FAILED"};
    struct error copy = remark->text;
    char *text = append_line(mem_strdup(""), grades[remark->grade], remark->topic, copy.cause);

    for (char *rest = NULL, *line = strtok_r(copy.remedy, "\n", &rest); line;
         line = strtok_r(NULL, "\n", &rest))
        text = append_line(text, "", "", line);
    return text;
}
