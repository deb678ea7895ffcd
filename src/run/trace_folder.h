/* A run's packets as files, beside the script that decodes them. */
#ifndef RUN_TRACE_FOLDER_H
#define RUN_TRACE_FOLDER_H

#include "run/decoders.h"

/* Writes trace.pt (and trace-2.pt and so on, for further threads) and decode.sh. */
int trace_folder_write(const char *folder, const struct packet_stream *streams, size_t n_streams,
                       struct decoders *decoders, struct error *err);

#endif
