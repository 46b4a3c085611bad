#include <errno.h>

#include "cli/serve/options.h"
#include "export/secret.h"

#define DEFAULT_ADDRESS "127.0.0.1:6061"

static struct error *set_address(void *context, const struct flag *flag, const char *value)
{
	struct listen_settings *settings = context;

	(void)flag;
	settings->is_wanted = true;
	return address_parse(value, &settings->server.address);
}

static void clear(void *settings)
{
	free(((struct listen_settings *)settings)->token);
}

#define MEMBER(name) .member = offsetof(struct listen_settings, name)

static const struct flag flags[] = {
	{ "listen", 0, "ADDR",
	  "answer HTTP requests at HOST:PORT; a port alone is on loopback, and 0 is any free one "
	  "(default without --push and --dir: " DEFAULT_ADDRESS ")",
	  .set = set_address },
	{ "token-file", 0, "FILE", "ask clients for the bearer token that is in this file",
	  flag_set_text, MEMBER(token_file), .kind = VALUE_FILE },
	{ "insecure", 0, NULL, "listen beyond loopback without a token", flag_set_true,
	  MEMBER(is_insecure) },
	{ "tls-cert", 0, "FILE", "serve HTTPS with this PEM certificate", flag_set_text,
	  MEMBER(server.certificate_file), .kind = VALUE_FILE },
	{ "tls-key", 0, "FILE", "the certificate's key", flag_set_text, MEMBER(server.key_file),
	  .kind = VALUE_FILE },
	{ 0 },
};

const struct flag_group listen_flags = { .title = "Pull", .flags = flags, .clear = clear };

struct error *listen_settings_complete(struct listen_settings *settings, bool has_destination)
{
	struct server_options *server = &settings->server;
	char address[ADDRESS_TEXT_SIZE];

	if (!server->certificate_file != !server->key_file)
		return error_new(EINVAL, "give both", "--tls-cert and --tls-key go together");
	if (!settings->is_wanted && !has_destination)
		TRY(set_address(settings, NULL, DEFAULT_ADDRESS));
	if (!settings->is_wanted && (settings->token_file || server->key_file))
		return error_new(EINVAL, "add --listen; pushes use --push-auth and --push-ca",
				 "--token-file and --tls-cert are for a server, and there is none");
	if (!settings->is_wanted)
		return NULL;

	if (settings->token_file) {
		TRY(secret_read(settings->token_file, &settings->token));
		server->token = settings->token;
	}
	if (server->token || settings->is_insecure || address_is_loopback(&server->address))
		return NULL;
	address_format(&server->address, address);
	return error_new(EINVAL, "add --token-file FILE, or --insecure to allow that",
			 "whoever can reach %s could read the profiles", address);
}
