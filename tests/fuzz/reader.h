/* For the targets that go through the public calls. */
#ifndef FUZZ_READER_H
#define FUZZ_READER_H

#include <pantile.h>

#include "tests/fuzz/target.h"

/* One rank without threads, and with a small budget. */
pantile_context *fuzz_start(void);

/* Whether the call succeeded. A failure must have a message. */
bool fuzz_succeeds(pantile_status status);

/* Describes a dataset, and reads and reduces the corners of its first arrays. True where all of that succeeds. */
bool fuzz_read(pantile_context *io, const char *uri, const char *options);

#endif
