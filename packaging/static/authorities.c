/* libcurl is built for one distribution's path of the trusted certificates. Here each new handle,
 * libdebuginfod's included, gets this machine's. */

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#include <unistd.h>

#include "packaging/static/linking.h"

static const char *const bundles[] = {
	"/etc/ssl/certs/ca-certificates.crt",                /* Debian, Ubuntu, Alpine, Arch */
	"/etc/pki/tls/certs/ca-bundle.crt",                  /* RHEL, Amazon Linux */
	"/etc/ssl/ca-bundle.pem",                            /* SUSE */
	"/etc/ssl/cert.pem",                                 /* Alpine without ca-certificates */
	"/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", /* Fedora */
	NULL,
};

WRAP(curl_easy_init);
CURL *wrapped_curl_easy_init(void)
{
	CURL *handle = real_curl_easy_init();
	const char *const *bundle = bundles;

	while (*bundle && access(*bundle, R_OK) != 0)
		bundle++;
	if (handle) {
		curl_easy_setopt(handle, CURLOPT_CAINFO, *bundle);
		curl_easy_setopt(handle, CURLOPT_PROXY_CAINFO, *bundle);
	}
	return handle;
}
