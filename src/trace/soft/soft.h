/* The soft tracer: the target runs through a translator that writes Intel PT's packets. */
#ifndef TRACE_SOFT_SOFT_H
#define TRACE_SOFT_SOFT_H

#include "target/supervisor.h"
#include "trace/backend.h"

/* `selection` and `channel` must outlive it. */
int soft_backend_create(const struct selection *selection, struct supervisor *supervisor,
                        struct backend **out, struct error *err);

#endif
