/* The text of --call, such as "p = open_parser(0); parse(p, data, size)". */
#ifndef TARGET_CALL_SCRIPT_H
#define TARGET_CALL_SCRIPT_H

#include "agent/call_plan.h"
#include "base/error.h"

/* Fills in the cells, the text and the steps, but for their addresses. A name alone stands for
 * NAME(data, size). */
int script_parse(const char *script, struct call_plan *plan, struct error *err);

#endif
