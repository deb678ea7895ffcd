/* AFL++'s environment variables, as far as they are not ours too. */
#ifndef CLI_AFL_VARIABLES_H
#define CLI_AFL_VARIABLES_H

/* Warns of each that is set, would change a campaign of afl-fuzz, and is ignored here.
 * Exits for a Python mutator. */
void afl_variables_warn(void);

#endif
