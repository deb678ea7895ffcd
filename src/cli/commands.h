/* The commands, each defined in the file of its name. */
#ifndef CLI_COMMANDS_H
#define CLI_COMMANDS_H

#include "cli/cli.h"

extern const struct command analyze_command;
extern const struct command cmin_command;
extern const struct command compare_command;
extern const struct command decode_command;
extern const struct command doctor_command;
extern const struct command fuzz_command;
extern const struct command replay_command;
extern const struct command report_command;
extern const struct command tmin_command;
extern const struct command trace_command;
extern const struct command triage_command;

#endif
