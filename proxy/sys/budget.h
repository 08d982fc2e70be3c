/* The process's limit on buffered bytes. Every arena counts, so bodies, their JSON indexes, rewrites and
 * replies all do; so does output that a peer has not taken yet. */
#ifndef PROXY_SYS_BUDGET_H
#define PROXY_SYS_BUDGET_H

#include "base/str.h"

#define REPLY_DOES_NOT_FIT "the reply does not fit in max_buffered now"

enum { LARGE_HOLDING = 256 * 1024 }; /* a request that holds this much is a large holder */

void budget_set_limit(size_t bytes); /* there is none until it is set */

/* For bytes that are in no arena. */
void budget_charge(size_t bytes);
void budget_refund(size_t bytes);

/* For blocks that a peer has not taken all of yet. */
void budget_charge_output(size_t bytes);
void budget_refund_output(size_t bytes);

size_t budget_limit(void);
size_t budget_used(void);

/* Whether a request that holds `held` of the used bytes may keep them and take `more`. Large holders stop
 * short of the limit, so that a few of them cannot starve every ordinary request. */
bool budget_allows(size_t held, size_t more);

/* Whether that much could be had if nobody else held any. */
bool budget_could_allow(size_t bytes);

/* Whether only the room that is kept for ordinary requests is left. */
bool budget_is_tight(void);

/* Whether a request that holds `held` bytes may index that JSON and make a copy of it. No index may be larger
 * than the largest that one item can need. */
bool budget_allows_parsing(size_t held, struct str text);

/* The same for a reply that is indexed an item at a time (reply_outline() in shard/reply.h). */
bool budget_allows_rewriting(size_t held, struct str reply);

/* Whether one reply that cannot be dropped may be read although it does not fit. `waiting` is the memory of
 * the calls that wait for such replies. It is not counted, since only reading them can free it. */
bool budget_allows_overdraft(size_t waiting, size_t len);

/* Whether a write that has landed may take `more` for its answer although that does not fit. It may exceed
 * the limit by twice as much as budget_allows_overdraft() permits, so that those replies cannot use up its
 * room. */
bool budget_allows_finishing(size_t more);

/* Whether a reply of `len` bytes may take the place of the `held` bytes of its request. Its client may be
 * slow to take it, so such replies together get only a share of the limit. */
bool budget_allows_output(size_t held, size_t len);

#endif
