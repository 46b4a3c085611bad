#pragma once

/* An HTTP client that POSTs to one URL, over a connection that it keeps. It follows no redirect. */

#include "export/outbox.h"

struct client;

/* All that the options point to must outlive the client. */
struct client_options {
	const char *url;
	const char *path; /* appended unless the URL ends with it */
	const char *content_type;
	const char *const *headers; /* ends with NULL */
	const char *tenant;
	const char *ca_file;
	const char *credentials;      /* USER:PASSWORD, or a bearer token */
	const char *credentials_file; /* the same, read again for each request if it is regular */
	const struct logger *logger;
};

struct reply {
	long status;
	uint64_t retry_after_ns;
	const char *content_type; /* may be empty; lasts as the body does */
	struct bytes body;        /* its start, with a NUL after it; lasts until the next request */
};

MUST_USE struct error *client_open(const struct client_options *options, struct client **out);

/* Accepts NULL. */
void client_free(struct client *client);

/* Fails if there was no reply, with the code ENOTCONN if nothing was sent. Gives up when `outbox`
 * is overdue. */
MUST_USE struct error *client_post(struct client *client, const struct bytes *body,
				   struct outbox *outbox, struct reply *reply);

/* Whether a text from the server repeats the credentials, and so must not be shown. */
bool client_is_echoed(const struct client *client, const char *text);
