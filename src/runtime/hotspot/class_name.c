#include "runtime/hotspot/class_name.h"

#include "base/util.h"

/* A counter, a hash or an address follows each of these, to the name's end. */
static const char *const stems[] = {
	"$$Lambda",           "$$EnhancerByCGLIB",  "$$EnhancerBySpringCGLIB",
	"$$EnhancerByGuice",  "$$FastClassByCGLIB", "$$FastClassBySpringCGLIB",
	"$$FastClassByGuice", "$ByteBuddy",         "$HibernateProxy",
	"$MockitoMock",
};

/* Only digits follow these. */
static const char *const numbered_stems[] = {
	"$Proxy",
	"jdk.proxy",
	"jdk.MHProxy",
	"reflect.GeneratedMethodAccessor",
	"reflect.GeneratedConstructorAccessor",
	"reflect.GeneratedSerializationConstructorAccessor",
	"LambdaForm$MH",
	"LambdaForm$DMH",
	"LambdaForm$BMH",
};

static void drop_number_after(char *name, const char *stem)
{
	char *found = strstr(name, stem);

	if (!found)
		return;

	char *number = found + strlen(stem);
	const char *rest = number + strspn(number, "0123456789");
	if (!*rest || *rest == '.')
		memmove(number, rest, strlen(rest) + 1);
}

void class_name_make_stable(char *name)
{
	char *address = strstr(name, "+0x"); /* of a hidden class */

	if (address)
		*address = '\0';
	for (char *slash = name; (slash = strchr(slash, '/'));)
		*slash = '.';
	for (size_t i = 0; i < ARRAY_SIZE(stems); i++) {
		char *found = strstr(name, stems[i]);
		char *rest = found ? found + strlen(stems[i]) : NULL;

		if (rest && *rest == '$')
			*rest = '\0';
	}
	for (size_t i = 0; i < ARRAY_SIZE(numbered_stems); i++)
		drop_number_after(name, numbered_stems[i]);
}
