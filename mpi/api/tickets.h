/* Guests: other processes that write whole groups of an array under its writer's lease. */
#ifndef PT_TICKETS_H
#define PT_TICKETS_H

#include "mpi/api/handles.h"

/* Gives a dataset that has only its options the store and the array of a ticket. No I/O. */
PT_MUST_USE bool pt_ticket_read(pantile_dataset *dataset, const char *ticket, pt_error *err);

/* Always fails, for what a guest may not do. */
static inline bool pt_guest_refuse(const pantile_dataset *dataset, pt_error *err) {
    return pt_fail(err, PT_E_ACCESS, "%s is open from a ticket, which allows only writes of whole shards",
                   dataset->store->name);
}

/* The rest are collective. */

PT_MUST_USE bool pt_guest_check_permit(pantile_dataset *dataset, pt_error *err);
/* Refuses an item that has part of a group, which another guest may be writing too. Its layout is checked. */
PT_MUST_USE bool pt_guest_check_write(pantile_dataset *dataset, const pt_item *item, pt_error *err);

/* Renews a bucket's lease where that is due. With guests, it fails where that is lost. */
PT_MUST_USE bool pt_dataset_keep_lease(pantile_dataset *dataset, pt_error *err);
/* Does nothing where there are none. With `discards`, what they stored is about to be removed. */
PT_MUST_USE bool pt_guests_dismiss(pantile_dataset *dataset, bool discards, pt_error *err);

#endif
