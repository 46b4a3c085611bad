#include <errno.h>

#include "base/clock.h"
#include "base/number.h"
#include "cli/inheritance.h"
#include "cli/serve/options.h"
#include "export/secret.h"

#define DEFAULT_INTERVAL_NS (15 * NS_PER_SECOND)
#define MIN_INTERVAL_NS (100 * NS_PER_MS)
/* Pyroscope refuses a profile that began over an hour ago. */
#define MAX_INTERVAL_NS (1800 * NS_PER_SECOND)
#define DEFAULT_QUEUE_BYTES (16 << 20)
#define DEFAULT_KEPT_NS (86400 * NS_PER_SECOND)
#define DEFAULT_KEPT_BYTES (1 << 30)

static const struct {
	const struct protocol *protocol;
	const char *variable;
} kinds[STORE_COUNT] = {
	[STORE_PYROSCOPE] = { &pyroscope_protocol, "STACKTAP_PYROSCOPE_AUTH" },
	[STORE_PARCA] = { &parca_protocol, "STACKTAP_PARCA_AUTH" },
	[STORE_OTLP] = { &otlp_protocol, "STACKTAP_OTLP_AUTH" },
};

/* Takes KIND=VALUE. The error does not quote it, since it may hold a password. */
static struct error *set_of_store(void *context, const struct flag *flag, const char *value)
{
	struct delivery_settings *settings = context;

	for (size_t i = 0; i < STORE_COUNT; i++) {
		const char *name = kinds[i].protocol->name;
		const char **member = (const char **)((char *)&settings->stores[i] + flag->member);

		if (!starts_with(value, name) || value[strlen(name)] != '=')
			continue;
		if (*member)
			return error_new(EINVAL, "give it once", "%s is given twice", name);
		return flag_set_text(&settings->stores[i], flag, value + strlen(name) + 1);
	}
	return error_new(EINVAL, "KIND is pyroscope, parca or otlp", "the value is not %s",
			 flag->value);
}

static struct error *set_interval(void *context, const struct flag *flag, const char *value)
{
	struct delivery_settings *settings = context;

	(void)flag;
	TRY(parse_duration(value, &settings->interval_ns));
	if (settings->interval_ns < MIN_INTERVAL_NS || settings->interval_ns > MAX_INTERVAL_NS)
		return error_new(EINVAL, "give from 100ms to 30m", "'%s' is out of range", value);
	return NULL;
}

static struct error *set_size(void *settings, const struct flag *flag, const char *value)
{
	return parse_size(value, 1, INT64_MAX, (uint64_t *)((char *)settings + flag->member));
}

static struct error *add_label(void *settings, const struct flag *flag, const char *value)
{
	(void)flag;
	return user_labels_add(&((struct delivery_settings *)settings)->labels, value);
}

static struct error *set_service(void *settings, const struct flag *flag, const char *value)
{
	return user_labels_check_value(value) ?: flag_set_text(settings, flag, value);
}

static struct error *set_tenant(void *settings, const struct flag *flag, const char *value)
{
	return secret_check(value) ?: flag_set_text(settings, flag, value);
}

static void clear(void *context)
{
	struct delivery_settings *settings = context;

	for (size_t i = 0; i < MAX_DESTINATIONS; i++) {
		if (settings->sinks[i])
			settings->sinks[i]->free(settings->sinks[i]);
	}
	for (size_t i = 0; i < STORE_COUNT; i++)
		free(settings->stores[i].credentials);
	user_labels_clear(&settings->labels);
}

#define MEMBER(name) .member = offsetof(struct delivery_settings, name)

static const struct flag flags[] = {
	{ "interval", 0, "TIME", "how much goes into each push and file (default 15s)",
	  .set = set_interval },
	{ "push", 0, "KIND=URL", "push to a pyroscope, parca or otlp server; once for each kind",
	  set_of_store, .member = offsetof(struct store_settings, url) },
	{ "push-auth", 0, "KIND=FILE",
	  "read USER:PASSWORD or a bearer token from this file (default: $STACKTAP_KIND_AUTH)",
	  set_of_store, .member = offsetof(struct store_settings, credentials_file) },
	{ "push-ca", 0, "FILE", "trust these PEM certificates instead of the system's",
	  flag_set_text, MEMBER(ca_file), .kind = VALUE_FILE },
	{ "tenant", 0, "NAME", "send this as X-Scope-OrgID", set_tenant, MEMBER(tenant) },
	{ "service", 0, "NAME", "push everything under this name (default: as --service-from says)",
	  set_service, MEMBER(naming.name) },
	{ "service-from", 0, "SOURCE",
	  "name a container's service by its id (default), or by its workload, which outlasts it",
	  flag_set_choice, MEMBER(naming.source),
	  .choices = (const char *const[]){ "id", "workload", NULL } },
	{ "label", 0, "NAME=VALUE", "add a label to all that is pushed; may be repeated",
	  .set = add_label },
	{ "otlp-threads", 0, NULL,
	  "send each sample's pid and thread through OTLP; Pyroscope would make a series of each",
	  flag_set_true, MEMBER(otlp_keeps_threads) },
	{ "queue-size", 0, "SIZE", "how much may wait for each destination (default 16M)", set_size,
	  MEMBER(queue_bytes) },
	{ "dir", 0, "DIR", "write a pprof file here for each interval", flag_set_text,
	  MEMBER(archive.path), .kind = VALUE_DIRECTORY },
	{ "keep-for", 0, "TIME", "remove files older than this (default 1d)", flag_set_duration,
	  MEMBER(archive.max_age_ns) },
	{ "keep-size", 0, "SIZE", "remove the oldest files beyond this total (default 1G)",
	  set_size, MEMBER(archive.max_bytes) },
	{ 0 },
};

const struct flag_group delivery_flags = { .title = "Push and files",
					   .flags = flags,
					   .clear = clear };

static bool pushes(const struct delivery_settings *settings)
{
	for (size_t i = 0; i < STORE_COUNT; i++) {
		if (settings->stores[i].url)
			return true;
	}
	return false;
}

bool delivery_settings_have_destination(const struct delivery_settings *settings)
{
	return pushes(settings) || settings->archive.path;
}

/* The variable is removed, so that a command does not inherit it. */
static struct error *take_credentials(const char *variable, char **credentials)
{
	const char *value = getenv(variable);

	if (!value || !*value)
		return NULL;
	*credentials = strdup(value);
	unsetenv(variable);
	if (!*credentials)
		return error_oom();

	struct error *error = secret_check(*credentials);
	return error ? error_wrap(error, "cannot use $%s", variable) : NULL;
}

static struct error *open_store(struct delivery_settings *settings, size_t kind,
				const struct logger *logger)
{
	struct store_settings *store = &settings->stores[kind];
	const char *name = kinds[kind].protocol->name;

	TRY(take_credentials(kinds[kind].variable, &store->credentials));
	if (!store->url && store->credentials_file)
		return error_new(EINVAL, "add --push for it", "--push-auth names %s", name);
	if (!store->url)
		return NULL;

	struct push_options options = {
		.packing = { .protocol = kinds[kind].protocol,
			     .naming = settings->naming,
			     .labels = &settings->labels,
			     .keeps_threads = kind == STORE_OTLP && settings->otlp_keeps_threads },
		.client = { .url = store->url,
			    .tenant = settings->tenant,
			    .ca_file = settings->ca_file,
			    .credentials = store->credentials,
			    .credentials_file = store->credentials_file,
			    .logger = logger },
	};
	struct error *error = push_open(&options, &settings->sinks[kind]);
	return error ? error_wrap(error, "--push %s", name) : NULL;
}

struct error *delivery_settings_complete(struct delivery_settings *settings,
					 const struct logger *logger)
{
	struct archive_options *archive = &settings->archive;

	if (!pushes(settings) && (settings->naming.name || settings->tenant || settings->ca_file ||
				  settings->labels.count))
		return error_new(EINVAL, "add --push KIND=URL",
				 "--service, --label, --tenant and --push-ca are for pushes");
	if (settings->otlp_keeps_threads && !settings->stores[STORE_OTLP].url)
		return error_new(EINVAL, "add --push otlp=URL", "--otlp-threads is for OTLP");
	if (!archive->path && (archive->max_age_ns || archive->max_bytes))
		return error_new(EINVAL, "add --dir DIR",
				 "--keep-for and --keep-size are for files");

	settings->interval_ns = settings->interval_ns ?: DEFAULT_INTERVAL_NS;
	settings->queue_bytes = settings->queue_bytes ?: DEFAULT_QUEUE_BYTES;
	for (size_t kind = 0; kind < STORE_COUNT; kind++)
		TRY(open_store(settings, kind, logger));
	if (!archive->path)
		return NULL;
	archive->max_age_ns = archive->max_age_ns ?: DEFAULT_KEPT_NS;
	archive->max_bytes = archive->max_bytes ?: DEFAULT_KEPT_BYTES;
	archive->has_owner = invoking_user(&archive->user, &archive->group);
	return archive_open(archive, &settings->sinks[STORE_COUNT]);
}
