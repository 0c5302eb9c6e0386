/* What a writer of a versioned array has done since its last commit. */
#ifndef PT_DRAFTS_H
#define PT_DRAFTS_H

#include "mpi/api/versions.h"

typedef struct {
    pt_fragment_head *fragment;
    bool has_holes; /* which carry what the array showed when it was written, */
    int64_t look;   /* after this look */
} pt_draft;

struct pt_versions {
    int64_t stamp; /* of the next commit, or 0 */
    int64_t look;  /* the number of the look that the stamp follows */
    pt_pool uncounted;
    pt_list drafts; /* in the order of writing */
    pt_buffer owed; /* on rank 0: array metadata of a commit that stands, which could not be stored */
};

/* Collective. Gives the next commit a stamp that is later than all that the last look found. */
void pt_versions_stamp(pantile_dataset *dataset);

/* From the first cell to the end of all fragments. */
pt_box pt_versions_reach(const pantile_dataset *dataset);
/* Gives all arrays this shape, or where the fragments reach further along an axis that grows, that. */
void pt_versions_take_shape(pantile_dataset *dataset, const int64_t *shape);

#endif
