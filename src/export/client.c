#include "export/client.h"

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#include <errno.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/dynamic_library.h"
#include "export/address.h"
#include "export/secret.h"

#define TIMEOUT_SECONDS 10L
#define MAX_REPLY 16384
#define MAX_RETRY_AFTER_SECONDS 86400

#define CURL_FUNCTIONS(X)      \
	X(curl_global_init)    \
	X(curl_easy_init)      \
	X(curl_easy_setopt)    \
	X(curl_easy_perform)   \
	X(curl_easy_getinfo)   \
	X(curl_easy_strerror)  \
	X(curl_easy_cleanup)   \
	X(curl_slist_append)   \
	X(curl_slist_free_all) \
	X(curl_url)            \
	X(curl_url_set)        \
	X(curl_url_get)        \
	X(curl_url_cleanup)    \
	X(curl_free)

static const struct dynamic_library libcurl = {
	.package = "libcurl3-gnutls",
	.sonames = (const char *const[]){ "libcurl-gnutls.so.4", "libcurl.so.4", NULL },
	.functions = (const struct library_function[]){ CURL_FUNCTIONS(LIBRARY_FUNCTION){ 0 } },
};

struct client {
	struct {
		CURL_FUNCTIONS(LIBRARY_MEMBER)
	} call;
	struct client_options options;
	CURLU *url;
	CURL *handle;
	bool is_local;
	char *credentials;
	char *encoded_credentials; /* NULL for a bearer token */
	char failure[CURL_ERROR_SIZE];
	char reply[MAX_REPLY + 1];
	size_t reply_size;
};

#define SET(client, option, value) \
	((client)->call.curl_easy_setopt((client)->handle, CURLOPT_##option, value) == CURLE_OK)

/* From malloc(); empty if the URL has no such part, and NULL without memory. */
static char *url_part(const struct client *client, CURLUPart which)
{
	char *part = NULL;

	client->call.curl_url_get(client->url, which, &part, 0);

	char *copy = strdup(part ?: "");
	client->call.curl_free(part);
	return copy;
}

static struct error *complete_path(struct client *client)
{
	AUTO_FREE char *path = url_part(client, CURLUPART_PATH);
	char *whole;

	if (!path)
		return error_oom();
	while (ends_with(path, "/"))
		path[strlen(path) - 1] = '\0';
	if (asprintf(&whole, "%s%s", path,
		     ends_with(path, client->options.path) ? "" : client->options.path) < 0)
		return error_oom();

	CURLUcode code = client->call.curl_url_set(client->url, CURLUPART_PATH, whole, 0);
	free(whole);
	return code ? error_oom() : NULL;
}

/* No error quotes the URL, which may hold a password. */
static struct error *parse_url(struct client *client)
{
	const struct client_options *options = &client->options;
	bool is_plain = starts_with(options->url, "http://");
	union address address;

	if ((!is_plain && !starts_with(options->url, "https://")) ||
	    client->call.curl_url_set(client->url, CURLUPART_URL, options->url, 0))
		return error_new(EINVAL, "give one like http://localhost:4040",
				 "the URL is not valid");

	AUTO_FREE char *user = url_part(client, CURLUPART_USER);
	AUTO_FREE char *password = url_part(client, CURLUPART_PASSWORD);
	AUTO_FREE char *host = url_part(client, CURLUPART_HOST);
	if (!user || !password || !host)
		return error_oom();
	if (*user || *password)
		return error_new(EINVAL, "put them in a file for --push-auth",
				 "every user of this machine can read credentials in a URL");
	client->is_local = address_parse_host(host, &address) && address_is_loopback(&address);
	if (is_plain && !client->is_local && (options->credentials || options->credentials_file))
		log_warning(options->logger, "credentials go to %s unencrypted; use https", host);
	return complete_path(client);
}

static struct error *load_credentials(struct client *client)
{
	const struct client_options *options = &client->options;
	AUTO_FREE char *credentials = NULL;
	char *encoded = NULL;

	if (options->credentials_file)
		TRY(secret_read(options->credentials_file, &credentials));
	else if (!options->credentials)
		return NULL;
	else if (!(credentials = strdup(options->credentials)))
		return error_oom();

	if (strchr(credentials, ':') &&
	    !(encoded = bytes_to_base64(credentials, strlen(credentials))))
		return error_oom();
	free(client->credentials);
	free(client->encoded_credentials);
	client->credentials = TAKE(credentials);
	client->encoded_credentials = encoded;
	return NULL;
}

/* A file that is being replaced may be missing or empty for a moment: the old ones serve then. */
static void refresh_credentials(struct client *client)
{
	const char *path = client->options.credentials_file;
	struct stat status;

	if (path && stat(path, &status) == 0 && S_ISREG(status.st_mode))
		error_free(load_credentials(client));
}

/* A reply that is too long ends the transfer. */
static size_t keep_reply(const char *bytes, size_t unit, size_t count, void *context)
{
	struct client *client = context;
	size_t kept = MIN(unit * count, MAX_REPLY - client->reply_size);

	memcpy(client->reply + client->reply_size, bytes, kept);
	client->reply_size += kept;
	return kept;
}

static int check_time(void *outbox, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
		      curl_off_t sent)
{
	(void)to_get, (void)got, (void)to_send, (void)sent;
	return outbox_is_overdue(outbox);
}

static struct error *configure(struct client *client)
{
	const char *ca_file = client->options.ca_file;

	if (client->call.curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK ||
	    !(client->url = client->call.curl_url()) ||
	    !(client->handle = client->call.curl_easy_init()))
		return error_new(EIO, NULL, "cannot start libcurl");
	TRY(parse_url(client));
	TRY(load_credentials(client));
	if (ca_file && access(ca_file, R_OK) != 0)
		return error_system(errno, NULL, "cannot read %s", ca_file);

	bool is_set = SET(client, CURLU, client->url) && SET(client, NOSIGNAL, 1L) &&
		      SET(client, TIMEOUT, TIMEOUT_SECONDS) &&
		      SET(client, USERAGENT, "stacktap/" STACKTAP_VERSION) &&
		      SET(client, SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2) &&
		      SET(client, ERRORBUFFER, client->failure) &&
		      SET(client, WRITEFUNCTION, keep_reply) && SET(client, WRITEDATA, client) &&
		      SET(client, XFERINFOFUNCTION, check_time) && SET(client, NOPROGRESS, 0L) &&
		      (!client->is_local || SET(client, PROXY, "")) &&
		      (!ca_file || (SET(client, CAINFO, ca_file) && SET(client, CAPATH, NULL)));
	return is_set ? NULL : error_new(EIO, NULL, "libcurl refuses an option");
}

struct error *client_open(const struct client_options *options, struct client **out)
{
	AUTO_FREE struct client *client = calloc(1, sizeof(*client));

	if (!client)
		return error_oom();
	client->options = *options;
	TRY(dynamic_library_load(&libcurl, &client->call));

	struct error *error = configure(client);
	if (error)
		client_free(TAKE(client));
	else
		*out = TAKE(client);
	return error;
}

void client_free(struct client *client)
{
	if (!client)
		return;
	client->call.curl_easy_cleanup(client->handle);
	client->call.curl_url_cleanup(client->url);
	free(client->credentials);
	free(client->encoded_credentials);
	free(client);
}

/* Adds nothing if `rest` is NULL. False without memory. */
static bool add_header(const struct client *client, struct curl_slist **headers, const char *start,
		       const char *rest)
{
	char *line;

	if (!rest)
		return true;
	if (asprintf(&line, "%s%s", start, rest) < 0)
		return false;

	struct curl_slist *longer = client->call.curl_slist_append(*headers, line);
	free(line);
	*headers = longer ?: *headers;
	return longer != NULL;
}

static bool list_headers(const struct client *client, struct curl_slist **headers)
{
	const char *basic = client->encoded_credentials;

	for (const char *const *header = client->options.headers; *header; header++) {
		if (!add_header(client, headers, *header, ""))
			return false;
	}
	/* The empty Expect spares a round trip before a large body. */
	return add_header(client, headers, "Expect:", "") &&
	       add_header(client, headers, "Content-Type: ", client->options.content_type) &&
	       add_header(client, headers, "X-Scope-OrgID: ", client->options.tenant) &&
	       add_header(client, headers,
			  basic ? "Authorization: Basic " : "Authorization: Bearer ",
			  basic ?: client->credentials);
}

static const char *cure_for_code(CURLcode code)
{
	if (code == CURLE_PEER_FAILED_VERIFICATION)
		return "check the URL, or name the server's authority with --push-ca";
	if (IS_ONE_FILE && code == CURLE_COULDNT_RESOLVE_HOST)
		return "check the URL; this executable looks for names only in /etc/hosts and DNS";
	return NULL;
}

static struct error *explain(const struct client *client, CURLcode code)
{
	curl_off_t sent = 0;

	if (code == CURLE_ABORTED_BY_CALLBACK)
		return error_new(ETIMEDOUT, NULL, "the server did not answer before the shutdown");
	/* Only the body counts: a request to a proxy for a tunnel has none. */
	client->call.curl_easy_getinfo(client->handle, CURLINFO_SIZE_UPLOAD_T, &sent);
	return error_new(sent ? EIO : ENOTCONN, cure_for_code(code), "%s",
			 *client->failure ? client->failure
					  : client->call.curl_easy_strerror(code));
}

struct error *client_post(struct client *client, const struct bytes *body, struct outbox *outbox,
			  struct reply *reply)
{
	struct curl_slist *headers = NULL;
	CURLcode code = CURLE_OUT_OF_MEMORY;
	curl_off_t seconds = 0;
	const char *type = NULL;

	refresh_credentials(client);
	client->reply_size = 0;
	client->failure[0] = '\0';
	if (list_headers(client, &headers) && SET(client, HTTPHEADER, headers) &&
	    SET(client, POSTFIELDS, body->data) &&
	    SET(client, POSTFIELDSIZE_LARGE, (curl_off_t)body->size) &&
	    SET(client, XFERINFODATA, outbox))
		code = client->call.curl_easy_perform(client->handle);
	client->call.curl_slist_free_all(headers);
	if (code != CURLE_OK && code != CURLE_WRITE_ERROR)
		return explain(client, code);

	client->call.curl_easy_getinfo(client->handle, CURLINFO_RESPONSE_CODE, &reply->status);
	client->call.curl_easy_getinfo(client->handle, CURLINFO_RETRY_AFTER, &seconds);
	client->call.curl_easy_getinfo(client->handle, CURLINFO_CONTENT_TYPE, &type);
	reply->content_type = type ?: "";
	reply->retry_after_ns =
		(uint64_t)MIN(MAX(seconds, 0), MAX_RETRY_AFTER_SECONDS) * NS_PER_SECOND;
	client->reply[client->reply_size] = '\0';
	reply->body = (struct bytes){ client->reply, client->reply_size };
	return NULL;
}

bool client_is_echoed(const struct client *client, const char *text)
{
	if (!client->encoded_credentials)
		return client->credentials && strstr(text, client->credentials);

	const char *password = strchr(client->credentials, ':') + 1;
	return strstr(text, client->encoded_credentials) ||
	       strstr(text, *password ? password : client->credentials);
}
