/* Reached blocks in the format of DynamoRIO's drcov, which disassemblers' plug-ins read. */
#ifndef REPORT_DRCOV_H
#define REPORT_DRCOV_H

#include <stdio.h>

#include "report/block_coverage.h"

void drcov_write(FILE *out, const struct block_coverage *coverage);

#endif
