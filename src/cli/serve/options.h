#pragma once

/* The flags of `serve`: where it listens, and where it delivers profiles. */

#include "cli/options/options.h"
#include "export/agent.h"
#include "export/archive.h"
#include "export/push.h"

enum {
	STORE_PYROSCOPE,
	STORE_PARCA,
	STORE_OTLP,
	STORE_COUNT
};

struct listen_settings {
	struct server_options server;
	bool is_wanted;
	bool is_insecure;
	const char *token_file;
	char *token;
};

struct store_settings {
	const char *url;
	const char *credentials_file;
	char *credentials;
};

struct delivery_settings {
	uint64_t interval_ns;
	uint64_t queue_bytes;
	struct store_settings stores[STORE_COUNT];
	struct service_naming naming;
	const char *tenant;
	const char *ca_file;
	user_label_list labels;
	bool otlp_keeps_threads;
	struct archive_options archive;
	struct sink *sinks[MAX_DESTINATIONS]; /* the stores', then the directory's */
};

/* They fill a struct listen_settings and a struct delivery_settings. */
extern const struct flag_group listen_flags;
extern const struct flag_group delivery_flags;

/* Checks the flags against each other, fills in the defaults and reads the token. A server is
 * wanted by default if nothing else is. */
MUST_USE struct error *listen_settings_complete(struct listen_settings *settings,
						bool has_destination);

bool delivery_settings_have_destination(const struct delivery_settings *settings);

/* Checks and completes the flags of delivery, and opens the sinks. */
MUST_USE struct error *delivery_settings_complete(struct delivery_settings *settings,
						  const struct logger *logger);
