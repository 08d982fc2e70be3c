/* The least that the benchmarks' programs need of sockets and framing. */
#ifndef TESTS_BENCH_PROXY_WIRE_H
#define TESTS_BENCH_PROXY_WIRE_H

#include "base/buf.h"

_Noreturn void die(const char *what);
uint64_t number_argument(const char *text);

int listen_on_loopback(unsigned port);
int connect_to_loopback(unsigned port);
void write_all(int socket, struct str bytes);

/* False at the end of the stream. */
bool read_some(int socket, struct buf *into);

/* The length of the HTTP message or the Redis string that `bytes` start with, or 0 while it is incomplete. */
size_t message_len(struct str bytes);

/* The value of a header that is written as "\r\nName: ", in any case; or absent. */
struct str header_value(struct str message, const char *marked_name);
struct str body_of(struct str message);

#endif
