/* Folders, patterns and lists of files as one dataset. */
#ifndef PT_API_ARCHIVE_H
#define PT_API_ARCHIVE_H

#include "mpi/api/handles.h"

/* A list has a name on each line. */
static inline bool pt_names_many(const char *uri) {
    return strchr(uri, '\n');
}

/* Collective, for a name that is no dataset itself. It may replace the store, and sets no format where the name is no
 * archive either. */
PT_MUST_USE bool pt_open_archive(pantile_dataset *dataset, const char *uri, pt_error *err);

/* Refuses to overwrite a file of an open archive or table, or a folder with one. */
PT_MUST_USE bool pt_check_spares_archive(const pantile_dataset *target, const pantile_dataset *archive, pt_error *err);

/* metadata.c: collective. As pt_read_catalog, into the dataset, by a format's `open_files`. */
PT_MUST_USE bool pt_read_files(pantile_dataset *dataset, const pt_format *format, const pt_files *files, pt_error *err);

#endif
