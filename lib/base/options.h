/* Options are `key=value` text. One table serves the calls, the PANTILE_* variables, the command and the docs. */
#ifndef PT_OPTIONS_H
#define PT_OPTIONS_H

#include "lib/base/error.h"
#include "lib/base/limits.h"

/* The calls that take an option. */
typedef enum {
    PT_FOR_INIT = 1,
    PT_FOR_OPEN = 2,
    PT_FOR_DEFINE = 4,
    PT_FOR_LAYOUT = 8,
    PT_FOR_REDUCE = 16,
    PT_FOR_TILES = 32,
    PT_FOR_REPACK = 64,
    PT_FOR_CONSOLIDATE = 128,
    PT_FOR_VACUUM = 256,
    PT_FOR_WHERE = 512,
    PT_FOR_TABLE_READ = 1024,
    PT_FOR_SEARCH = 2048,
    PT_FOR_REPLACE = 4096
} pt_option_scope;

/* The calls of one scope, without their prefix and with ", " between them. */
const char *pt_option_calls(pt_option_scope scope);

enum { PT_AUTO = -1, PT_NONE = -2, PT_OPTION_TEXT = 256 };
enum { PT_EXCHANGE_AUTO, PT_EXCHANGE_COMPRESSED, PT_EXCHANGE_DECODED };
enum { PT_OVERLAP_ERROR, PT_OVERLAP_LOWEST_RANK, PT_OVERLAP_REPLICATED };
enum { PT_SHUFFLE_NONE, PT_SHUFFLE_BYTE, PT_SHUFFLE_BIT }; /* Blosc's own numbers */
enum { PT_LOCK_AUTO, PT_LOCK_NONE };
enum { PT_CREDENTIALS_AUTO, PT_CREDENTIALS_ANONYMOUS, PT_CREDENTIALS_INSTANCE };
enum { PT_MODE_ALL, PT_MODE_FRAGMENTS, PT_MODE_FRAGMENT_META, PT_MODE_COMMITS, PT_MODE_ARRAY_META };
enum { PT_ROWS_SPLIT, PT_ROWS_ALL, PT_ROWS_ROOT, PT_ROWS_EVEN };
enum { PT_ENDIAN_LITTLE, PT_ENDIAN_BIG };

typedef struct {
    int64_t count; /* or PT_AUTO or PT_NONE */
    int64_t at[PT_MAX_DIMS];
} pt_option_list;

/* Counts, sizes, choices and switches are all int64_t, and PT_AUTO where the table's default is "auto". */
typedef struct {
    int64_t io_threads, compute_threads, requests, memory, exchange, simd;
    int64_t background_threads, writers_per_node, background, align;
    char trace[PT_OPTION_TEXT];
    int64_t trace_memory;
    char format[PT_OPTION_TEXT], concat[PT_OPTION_TEXT];
    int64_t at, summaries, consolidated, lock, sync, lease, deadline, hedge, credentials;
    char endpoint[PT_OPTION_TEXT], region[PT_OPTION_TEXT], profile[PT_OPTION_TEXT];
    char key_file[PT_OPTION_TEXT], instance_endpoint[PT_OPTION_TEXT], ca_file[PT_OPTION_TEXT];
    pt_option_list tile, shard, order;
    char codec[PT_OPTION_TEXT], fill[PT_OPTION_TEXT];
    int64_t steps_per_shard, shuffle, checksum, endian, keep_bits;
    int64_t overlap;
    char axis[PT_OPTION_TEXT];
    int64_t raw, ddof;
    int64_t stored_only, verify, rows;
    int64_t mode, older_than;
    int64_t max_matches, regex, regex_steps, first_row;
} pt_options;

typedef enum {
    PT_OPTION_COUNT,
    PT_OPTION_SIZE,
    PT_OPTION_DURATION, /* in milliseconds */
    PT_OPTION_CHOICE,
    PT_OPTION_SWITCH,
    PT_OPTION_LIST,
    PT_OPTION_WORDS
} pt_option_kind;

typedef struct {
    const char *key;
    int offset;
    pt_option_kind kind;
    unsigned scopes;     /* the calls that take it; those that take PT_FOR_INIT also have a variable */
    const char *values;  /* for people, and for a choice its words between bars */
    const char *initial; /* the default, as a user would type it */
    int64_t least, most; /* of a count or size */
    const char *help;
} pt_option;

/* The table's entries in turn, then NULL. */
const pt_option *pt_option_at(int index);

void pt_options_default(pt_options *options);

/* Applies the PANTILE_* variables. */
PT_MUST_USE bool pt_options_from_environment(pt_options *options, pt_error *err);

/* Applies `text` (NULL is none) on top of what `options` holds. A value with blanks stands in quotes. */
PT_MUST_USE bool pt_options_parse(pt_options *options, const char *text, pt_option_scope scope, pt_error *err);

#endif
