#include "export/push.h"

#include <errno.h>
#include <limits.h>

#include "base/clock.h"

#define MAX_ATTEMPTS 10
/* An internal error may be the server's answer to this very profile, which holds up the rest. */
#define MAX_ATTEMPTS_AFTER_ERROR 3
#define MAX_SHOWN_COMPLAINT 300

struct push {
	struct sink sink;
	struct push_options options;
	struct client *client;
};

/* One series on its way into requests. */
struct packer {
	const struct push_options *options;
	const struct profile *profile;
	const struct series *series;
	struct outbox *outbox;
	int64_t part_count;
};

static bool drops_label(const void *context, const char *key)
{
	const struct packer *packer = context;

	if (label_is_of_workload(key))
		return true;
	if (packer->options->protocol->keeps_threads || equals(key, LABEL_STATE))
		return false;
	return !equals(key, LABEL_PROCESS) || packer->series->is_named_by_process;
}

/* Leaves `body` empty if the samples are too much for one request. */
static struct error *encode_part(const struct packer *packer, const struct sample_ref *samples,
				 size_t count, struct bytes *body)
{
	const struct protocol *protocol = packer->options->protocol;
	struct subset_rules rules = { drops_label, packer, protocol->max_depth };
	struct error *error = NULL;
	struct profile *part;
	size_t size = 0;

	TRY(subset_make(packer->profile, samples, count, &rules, &part));
	/* A store may take two profiles of one series and one millisecond for copies. */
	part->time_ns += packer->part_count * (int64_t)NS_PER_MS;
	if (table_count(&part->samples) <= protocol->max_samples)
		error = protocol->encode(
			&(struct shipment){ part, packer->series, packer->options->labels }, body,
			&size);
	profile_free(part);
	if (!error && size > protocol->max_bytes && count > 1)
		free(TAKE(body->data));
	return error;
}

static struct error *post_samples(struct packer *packer, const struct sample_ref *samples,
				  size_t count)
{
	struct bytes body = { 0 };

	TRY(encode_part(packer, samples, count, &body));
	if (!body.data) {
		TRY(post_samples(packer, samples, count / 2));
		return post_samples(packer, samples + count / 2, count - count / 2);
	}
	packer->part_count++;
	return outbox_post(packer->outbox, body, packer->profile->time_ns);
}

static struct error *encode(const struct sink *sink, const struct profile *profile,
			    struct outbox *outbox)
{
	const struct push_options *options = &((const struct push *)sink)->options;
	series_list list = { 0 };
	struct error *error = series_sort(profile, &options->naming, &list);

	vector_for_each(series, &list) {
		struct packer packer = { options, profile, series, outbox, 0 };

		error = error
				?: post_samples(&packer, series->samples.items,
						series->samples.count);
	}
	series_clear(&list);
	return error;
}

static unsigned int attempts_for(const struct protocol *protocol, long status)
{
	if (status == 429 || (status >= 502 && status <= 504))
		return MAX_ATTEMPTS;
	if (protocol->retries_any_server_error && (status == 408 || status >= 500))
		return MAX_ATTEMPTS_AFTER_ERROR;
	return 1;
}

static const char *cure_for(long status)
{
	if (status == 401 || status == 403)
		return "check --push-auth and --tenant";
	return status / 100 == 3 || status == 404 || status == 405 ? "check the URL" : NULL;
}

static struct attempt judge(const struct push *push, const struct reply *reply)
{
	const struct protocol *protocol = push->options.protocol;
	bool is_success = reply->status / 100 == 2;
	AUTO_FREE char *complaint = protocol->read_complaint
					    ? protocol->read_complaint(&reply->body, is_success)
					    : NULL;

	if (is_success && !complaint)
		return (struct attempt){ 0 };

	const char *text = complaint ?: reply->body.data;
	if (client_is_echoed(push->client, text))
		text = "(its reply repeats the credentials)";
	return (struct attempt){
		error_new(EIO, cure_for(reply->status),
			  "the server refused a profile with status %ld%s%.*s", reply->status,
			  *text ? ": " : "", (int)MIN(strcspn(text, "\r\n"), MAX_SHOWN_COMPLAINT),
			  text),
		attempts_for(protocol, reply->status),
		reply->retry_after_ns,
	};
}

static struct attempt deliver(struct sink *sink, const struct bytes *payload, int64_t time_ns,
			      struct outbox *outbox)
{
	struct push *push = (struct push *)sink;
	struct reply reply;
	struct error *error = client_post(push->client, payload, outbox, &reply);

	(void)time_ns;
	if (!error)
		return judge(push, &reply);
	/* If nothing was sent the profile is not to blame, and waits for as long as there is room.
	 */
	return (struct attempt){ error, error->code == ENOTCONN ? UINT_MAX : MAX_ATTEMPTS, 0 };
}

static void free_push(struct sink *sink)
{
	client_free(((struct push *)sink)->client);
	free(sink);
}

struct error *push_open(const struct push_options *options, struct sink **out)
{
	const struct protocol *protocol = options->protocol;
	struct client_options client = options->client;
	AUTO_FREE struct push *push = malloc(sizeof(*push));

	if (!push)
		return error_oom();
	*push = (struct push){ { protocol->name, encode, deliver, free_push }, *options, NULL };
	client.path = protocol->path;
	client.headers = protocol->headers;
	TRY(client_open(&client, &push->client));
	*out = &TAKE(push)->sink;
	return NULL;
}
