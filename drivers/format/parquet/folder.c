/* What the names in a folder say about a table. */
#include <fnmatch.h>
#include <stdlib.h>

#include "drivers/format/parquet/table.h"
#include "lib/base/buffer.h"

static bool is_folder(const char *name) {
    return *name && strchr(name, '\0')[-1] == '/';
}

/* What Hadoop's writers leave beside a table's files, or put them in. */
static bool marks_table(const char *name) {
    return pt_format_has_suffix(&pt_parquet_format, name) || !strcmp(name, "_SUCCESS") || !strcmp(name, "_metadata") ||
           (is_folder(name) && strchr(name, '='));
}

static bool lies_in_partition(const char *name) {
    const char *equals = strchr(name, '=');
    return equals && strchr(equals, '/');
}

static bool is_visible_file(const char *name) {
    return *name != '.' && !is_folder(name);
}

static bool is_part_folder(const char *name) {
    return is_folder(name) && *name != '.' && (*name != '_' || strchr(name, '='));
}

/* In these tables a log says which of the files count. */
static bool is_log(const char *name) {
    return strstr(name, "_delta_log/") || strstr(name, ".hoodie/") || !fnmatch("*metadata/*.metadata.json*", name, 0);
}

/* As _SUCCESS, _metadata and _temporary/ are, and checksums. A folder such as _id=7/ is not. */
bool pt_pq_is_bookkeeping(const char *key) {
    for (const char *part = key;; part = strchr(part, '/') + 1) {
        size_t length = strcspn(part, "/");
        if (*part == '.' || (*part == '_' && !memchr(part, '=', length))) return true;
        if (!part[length]) return !length || (length > 4 && !strcmp(part + length - 4, ".crc"));
    }
}

static bool has_name(const pt_request *listing, bool (*is_such)(const char *name)) {
    for (const char *name = NULL; (name = pt_next_name(listing->data, listing->moved, name));)
        if (is_such(name)) return true;
    return false;
}

static bool check_no_log(const pt_store *store, const pt_request *listing, pt_error *err) {
    return !has_name(listing, is_log) ||
           pt_fail(
               err, PT_E_UNSUPPORTED,
               "%s holds a Delta Lake, Iceberg or Hudi table, whose log Pantile does not read; name its files instead",
               store->name);
}

/* A table is the files at every depth. */
bool pt_pq_claim_folder(pt_source *source, pt_request *listing, bool *claims, pt_error *err) {
    if (!check_no_log(source->store, listing, err)) return false;
    *claims = *claims && (has_name(listing, marks_table) || !has_name(listing, is_visible_file));
    if (!*claims || !has_name(listing, is_part_folder)) return true;
    free(listing->data);
    *listing = (pt_request){PT_LIST_ALL, .key = "", .follows_links = true};
    if (!source->run_alone(source, listing, 1, err) || !pt_request_check(source->store, listing, err) ||
        !check_no_log(source->store, listing, err))
        return false;
    *claims = has_name(listing, marks_table) || has_name(listing, lies_in_partition);
    if (!*claims) listing->moved = 0;
    return true;
}
