/* How a table that has no layout record is to be served. The proxy acts on this decision, and `check`,
 * `import` and `reshard` foresee it by making the same one. Deciding changes nothing. */
#ifndef SHARD_TABLE_UNRECORDED_H
#define SHARD_TABLE_UNRECORDED_H

#include "shard/table/hand_sample.h"
#include "shard/table/replication.h"

enum treatment {
    TREATMENT_UNKNOWN, /* the endpoint failed */
    TREATMENT_REFUSED,
    TREATMENT_UNSHARDED,
    TREATMENT_CLAIMED, /* it is empty, and gets `wanted` */
};

/* Fill in the members above `treatment`, which it borrows, and clear the rest. */
struct decision {
    const struct table *table;
    struct desired_layout desired;
    bool known_unsharded; /* so its items need no survey */
    const char *flags;    /* to end the commands that a refusal names; NULL for "-c FILE" */

    enum treatment treatment;
    struct layout wanted; /* the part of the desired layout that fits, in the job's arena */
    struct error error;   /* with TREATMENT_UNKNOWN and TREATMENT_REFUSED */
    struct reply failure; /* with TREATMENT_UNKNOWN */
    bool surveyed;
    struct hand_sample sample; /* in the job's arena; has a key only if the table holds unsharded data */
    bool is_outdated;          /* the failure is only that the record changed meanwhile */

    struct replication replication;
    struct job *job;
    job_continuation *then;
    void *context;
};

/* Continues with a NULL reply, possibly before it returns. */
void decide_unrecorded(struct job *job, struct decision *decision, job_continuation *then, void *context);

#endif
