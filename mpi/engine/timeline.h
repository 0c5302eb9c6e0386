/* The file of the option `trace`. Rank 0 writes it as the run goes, and takes the others' events from one rank at a
 * time. It is whole JSON after each instalment, so a job that is killed leaves what came before. */
#ifndef PT_TIMELINE_H
#define PT_TIMELINE_H

#include "mpi/engine/engine.h"

typedef struct pt_timeline pt_timeline;

/* Collective. Where rank 0's options name a file, it gives the engine a trace of what comes after `started`. Otherwise
 * `*timeline` stays NULL. */
PT_MUST_USE bool pt_timeline_open(pt_engine *engine, const pt_options *options, double started, pt_timeline **timeline,
                                  pt_error *err);

/* Collective. Writes the events so far, where that is due or `urgent` on any rank. */
void pt_timeline_update(pt_timeline *timeline, bool urgent);

/* Collective, once the engine has stopped. This is where a failure to write shows, so that it stops no work. */
PT_MUST_USE bool pt_timeline_close(pt_timeline **timeline, pt_error *err);

#endif
