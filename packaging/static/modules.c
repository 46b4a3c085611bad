/* A static glibc still loads the machine's modules, which were built for another glibc and crash
 * it. The link sends every way to the loader here, and checks that the loader itself is gone. */

#include <nss.h>
#include <stddef.h>

/* The link also puts it in place of each function of p11-kit, which exists to load modules. */
void *no_module(void);
void *no_module(void)
{
	return NULL;
}

/* These two services are inside glibc. With "compat" or "resolve" in nsswitch.conf, it would not
 * get as far as asking them. */
__attribute__((constructor)) static void choose_name_services(void)
{
	__nss_configure_lookup("passwd", "files");
	__nss_configure_lookup("group", "files");
	__nss_configure_lookup("initgroups", "files");
	__nss_configure_lookup("hosts", "files dns");
}
