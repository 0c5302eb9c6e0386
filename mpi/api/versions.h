/* Writing a versioned array. Each write makes a draft of a fragment, which only its own job sees, and a commit
 * completes the drafts and names them in one document. Writers hold the lease only for that last step.
 * All calls but pt_versions_free and pt_versions_have_drafts are collective. */
#ifndef PT_VERSIONS_H
#define PT_VERSIONS_H

#include "drivers/format/drafting.h"
#include "mpi/api/handles.h"

static inline const pt_drafting *pt_drafting_of(const pantile_dataset *dataset) {
    return dataset->format->layering->drafting;
}

static inline pt_stack_state pt_versions_state(const pantile_dataset *dataset) {
    return pt_drafting_of(dataset)->state(&dataset->catalog);
}

/* fragments.c */

/* Takes in what other jobs have committed. */
PT_MUST_USE bool pt_versions_look(pantile_dataset *dataset, pt_error *err);

/* Waits for the lease, up to the option `deadline`. A dataset that is new has it until its first commit. */
PT_MUST_USE bool pt_versions_claim(pantile_dataset *dataset, pt_error *err);
void pt_versions_release(pantile_dataset *dataset);

/* A draft on top of all, with a new name and with its mark in the store. */
PT_MUST_USE bool pt_fragment_begin(pantile_dataset *dataset, int64_t first, int64_t last, const pt_box *cells,
                                   pt_fragment_head **fragment, pt_error *err);
/* Stores one of its files, from an item, or with `source` as a copy of that into the item's array. */
PT_MUST_USE bool pt_fragment_store(pantile_dataset *dataset, pt_fragment_head *fragment, const pt_item *item,
                                   const pt_array *source, pt_error *err);
/* Copies what the dataset shows into the files that it lacks, and stores its metadata. Only a commit is missing then.
 */
PT_MUST_USE bool pt_fragment_complete(pantile_dataset *dataset, pt_fragment_head *fragment, pt_error *err);
/* With the lease: fails where a vacuum has taken any of such a draft away. */
PT_MUST_USE bool pt_fragment_check_intact(pantile_dataset *dataset, const pt_fragment_head *fragment, pt_error *err);
/* After its commit. Unless it `carries`, its mark goes, as far as the store allows. */
void pt_fragment_settle(pantile_dataset *dataset, pt_fragment_head *fragment, bool carries);
/* Frees a draft, and removes it as far as the store allows; a vacuum finds what is left. */
void pt_fragment_discard(pantile_dataset *dataset, pt_fragment_head *fragment);

/* Not collective. */
PT_MUST_USE bool pt_fragment_has_mark(pantile_dataset *dataset, const pt_fragment_head *fragment, bool *marked,
                                      pt_error *err);

/* drafts.c */

/* Looks and stamps, unless the next commit has a stamp later than all that this job has seen. */
PT_MUST_USE bool pt_versions_begin(pantile_dataset *dataset, pt_error *err);
PT_MUST_USE bool pt_versions_write(pantile_dataset *dataset, const pt_item *item, pt_error *err);
PT_MUST_USE bool pt_versions_copy(pantile_dataset *dataset, const pt_array *source, const pt_array *target,
                                  pt_error *err);
bool pt_versions_have_drafts(const pantile_dataset *dataset);
/* After the catalog has gone back to the last commit. */
void pt_versions_rollback(pantile_dataset *dataset);
void pt_versions_free(pantile_dataset *dataset);

/* versions.c */

PT_MUST_USE bool pt_versions_commit(pantile_dataset *dataset, pt_outcome *outcome, pt_error *err);

#endif
