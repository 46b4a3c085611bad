#include "export/push.h"

#include <errno.h>
#include <strings.h>

#include "base/clock.h"
#include "export/batching.h"

#define MAX_ATTEMPTS 10
/* An internal error may be the server's answer to this very profile, which holds up the rest. */
#define MAX_ATTEMPTS_AFTER_ERROR 3
#define MAX_SHOWN_COMPLAINT 300
#define MAX_SHOWN_TYPE 60

struct push {
	struct sink sink;
	struct packing packing;
	struct client *client;
	struct batching batching;
};

static struct error *encode(const struct sink *sink, const struct profile *profile,
			    struct outbox *outbox)
{
	return packing_post(&((const struct push *)sink)->packing, profile, outbox);
}

static size_t limit(const struct sink *sink, const struct parcel *parcel)
{
	return batching_limit(&((const struct push *)sink)->batching, parcel);
}

static unsigned int attempts_for(const struct protocol *protocol, long status)
{
	if (status == 429 || (status >= 502 && status <= 504))
		return MAX_ATTEMPTS;
	if (protocol->retries_any_server_error && (status == 408 || status >= 500))
		return MAX_ATTEMPTS_AFTER_ERROR;
	return 1;
}

/* Whether one profile can be the cause of this status for all the others of its request. */
static bool is_about_content(long status)
{
	return status == 400 || status == 500;
}

static const char *cure_for(long status)
{
	if (status == 401 || status == 403)
		return "check --push-auth and --tenant";
	return status / 100 == 3 || status == 404 || status == 405 ? "check the URL" : NULL;
}

static const char *fit_to_show(const struct push *push, const char *text)
{
	return client_is_echoed(push->client, text) ? "(its reply repeats the credentials)" : text;
}

/* Its parameters, such as a charset, do not matter. */
static bool has_type(const struct reply *reply, const char *type)
{
	size_t length = strcspn(reply->content_type, "; \t");

	return length == strlen(type) && strncasecmp(reply->content_type, type, length) == 0;
}

static bool is_from_store(const struct protocol *protocol, const struct reply *reply,
			  const struct receipt *receipt)
{
	bool is_typed = has_type(reply, protocol->content_type);

	if (protocol->allows_bare_success && !reply->body.size)
		return is_typed || !*reply->content_type;
	return reply->status == 200 && is_typed && receipt->is_genuine;
}

static struct error *explain_stranger(const struct push *push, const struct reply *reply)
{
	const char *cure =
		"check that the URL is the store's own, not that of its UI or of a login "
		"page, and that --push-auth gets past any proxy before it";
	const char *what = has_type(reply, "text/html") ? "a web page"
			   : *reply->content_type       ? fit_to_show(push, reply->content_type)
							: "no content type";

	return error_new(EPROTO, cure,
			 "nothing was delivered: the server answered with status %ld and %.*s, "
			 "which is not %s's reply",
			 reply->status, MAX_SHOWN_TYPE, what, push->packing.protocol->name);
}

static const char *service_in(const struct protocol *protocol, const struct parcel *parcel)
{
	const char *name = protocol->label_name ? protocol->label_name(LABEL_SERVICE_NAME)
						: LABEL_SERVICE_NAME;
	struct shipment shipment;

	shipment_unpack(&parcel->bytes, &shipment);
	for (size_t i = 0; i < shipment.label_count; i++) {
		if (equals(shipment.labels[i].name, name))
			return shipment.labels[i].value;
	}
	return "";
}

/* `count` is how many of the batch were refused. */
static struct error *explain_refusal(const struct push *push, const struct batch *batch,
				     const struct reply *reply, size_t count, const char *complaint)
{
	const struct protocol *protocol = push->packing.protocol;
	const char *text = fit_to_show(push, complaint);
	bool is_unclear = !protocol->is_all_or_nothing && is_about_content(reply->status);
	char what[256] = "a profile";

	if (batch->count == 1)
		snprintf(what, sizeof(what), "a profile of %s",
			 service_in(protocol, batch->parcels[0]));
	else if (count > 1)
		snprintf(what, sizeof(what), "%s%zu profiles", is_unclear ? "some or all of " : "",
			 count);
	return error_new(EIO, cure_for(reply->status),
			 "the server refused %s with status %ld%s%.*s", what, reply->status,
			 *text ? ": " : "", (int)MIN(strcspn(text, "\r\n"), MAX_SHOWN_COMPLAINT),
			 text);
}

/* Pyroscope may store some of a request that it refuses, and tells only of the first failure. So
 * what it has refused for good is not sent again in parts, and none of it is known to be delivered.
 */
static struct attempt judge(const struct push *push, const struct batch *batch,
			    const struct reply *reply, const struct receipt *receipt)
{
	const struct protocol *protocol = push->packing.protocol;
	long status = reply->status;

	if (status / 100 != 2)
		return (struct attempt){
			explain_refusal(push, batch, reply, batch->count,
					receipt->complaint ?: reply->body.data),
			attempts_for(protocol, status),
			reply->retry_after_ns,
			.should_split = status == 413 ||
					(protocol->is_all_or_nothing && is_about_content(status)),
		};
	if (!is_from_store(protocol, reply, receipt))
		return (struct attempt){ explain_stranger(push, reply), .max_attempts = 1 };
	if (receipt->rejected <= 0)
		return (struct attempt){ 0 };

	size_t rejected = MIN((size_t)receipt->rejected, batch->count);
	return (struct attempt){ explain_refusal(push, batch, reply, rejected,
						 receipt->complaint ?: ""),
				 .max_attempts = 1, .taken = batch->count - rejected };
}

static struct error *encode_request(const struct protocol *protocol, const struct batch *batch,
				    struct bytes *body)
{
	AUTO_FREE struct shipment *shipments = calloc(batch->count, sizeof(*shipments));

	if (!shipments)
		return error_oom();
	for (size_t i = 0; i < batch->count; i++)
		shipment_unpack(&batch->parcels[i]->bytes, &shipments[i]);
	return protocol->encode(shipments, batch->count, body);
}

static struct attempt heed_reply(struct push *push, const struct batch *batch,
				 const struct reply *reply, uint64_t elapsed_ns)
{
	const struct protocol *protocol = push->packing.protocol;
	struct receipt receipt = protocol->read_reply(&reply->body, reply->status / 100 == 2);
	struct attempt attempt = judge(push, batch, reply, &receipt);

	/* Pyroscope answers 429 for a single service too, if that has used up a quota. */
	bool may_be_one_series = is_about_content(reply->status) || reply->status == 429;

	if (!attempt.error || attempt.taken)
		batching_note_delivery(&push->batching, batch, elapsed_ns);
	else if (may_be_one_series && !attempt.should_split &&
		 batching_note_refusal(&push->batching, batch,
				       receipt.complaint ?: reply->body.data))
		attempt.max_attempts = 1; /* More would hold up all the others. */
	if (attempt.max_attempts > 1)
		batching_note_setback(&push->batching);
	free(receipt.complaint);

	/* A backlog must not run into the rate limit of a store that answers at once. */
	if (!attempt.error && protocol->bytes_per_second) {
		uint64_t due_ns = batch->weight * NS_PER_SECOND / protocol->bytes_per_second;

		attempt.retry_after_ns = MAX(due_ns, elapsed_ns) - elapsed_ns;
	}
	return attempt;
}

static struct attempt deliver(struct sink *sink, const struct batch *batch, struct outbox *outbox)
{
	struct push *push = (struct push *)sink;
	struct bytes body = { 0 };
	struct reply reply;
	struct error *error = encode_request(push->packing.protocol, batch, &body);
	uint64_t began_at = monotonic_ns();

	error = error ?: client_post(push->client, &body, outbox, &reply);
	free(body.data);
	if (!error)
		return heed_reply(push, batch, &reply, monotonic_ns() - began_at);
	/* If nothing was sent no profile is to blame, and all wait for as long as there is room. */
	if (error->code == ENOTCONN)
		return (struct attempt){ error, .max_attempts = ANY_ATTEMPTS };
	batching_note_setback(&push->batching);
	return (struct attempt){ error, .max_attempts = MAX_ATTEMPTS };
}

static void free_push(struct sink *sink)
{
	struct push *push = (struct push *)sink;

	client_free(push->client);
	batching_clear(&push->batching);
	free(push);
}

struct error *push_open(const struct push_options *options, struct sink **out)
{
	const struct protocol *protocol = options->packing.protocol;
	struct client_options client = options->client;
	AUTO_FREE struct push *push = malloc(sizeof(*push));

	if (!push)
		return error_oom();
	*push = (struct push){ { protocol->name, encode, deliver, free_push, limit,
				 protocol->max_bytes },
			       .packing = options->packing };
	client.path = protocol->path;
	client.content_type = protocol->content_type;
	client.headers = protocol->headers;
	TRY(client_open(&client, &push->client));
	*out = &TAKE(push)->sink;
	return NULL;
}
