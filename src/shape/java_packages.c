#include "shape/java_packages.h"

#include "base/vector.h"

bool java_is_of_jdk(const char *method)
{
	static const char *const packages[] = { "java.", "javax.", "jdk.", "sun.", "com.sun." };

	return find_prefix(method, packages, ARRAY_SIZE(packages));
}

bool java_is_of_known_library(const char *method)
{
	static const char *const packages[] = {
		"akka.",
		"ch.qos.",
		"clojure.",
		"com.fasterxml.",
		"com.google.",
		"com.mysql.",
		"com.zaxxer.",
		"groovy.",
		"io.grpc.",
		"io.micrometer.",
		"io.micronaut.",
		"io.netty.",
		"io.opentelemetry.",
		"io.quarkus.",
		"io.reactivex.",
		"io.undertow.",
		"io.vertx.",
		"jakarta.",
		"junit.",
		"kotlin.",
		"kotlinx.",
		"net.bytebuddy.",
		"okhttp3.",
		"okio.",
		"org.apache.",
		"org.bouncycastle.",
		"org.codehaus.",
		"org.eclipse.",
		"org.fusesource.",
		"org.glassfish.",
		"org.gradle.",
		"org.hibernate.",
		"org.jboss.",
		"org.junit.",
		"org.objectweb.",
		"org.postgresql.",
		"org.slf4j.",
		"org.sonatype.",
		"org.springframework.",
		"reactor.",
		"scala.",
		"software.amazon.",
	};

	return find_prefix(method, packages, ARRAY_SIZE(packages));
}

bool java_is_forwarder(const char *method)
{
	return strstr(method, "$$Lambda") || strstr(method, "CGLIB$$") ||
	       strstr(method, ".$Proxy") || starts_with(method, "java.lang.invoke.LambdaForm$") ||
	       (starts_with(method, "java.lang.invoke.") && strstr(method, "$Holder."));
}

bool java_is_within(const char *method, const char *scope)
{
	return starts_with(method, scope) && strchr(".$", method[strlen(scope)]);
}

size_t java_library_length(const char *method)
{
	/* After these comes the name of an owner, who may have many libraries. */
	static const char *const domains[] = { "com.", "org.", "net." };
	size_t parts = find_prefix(method, domains, ARRAY_SIZE(domains)) ? 3 : 2;
	const char *class_end = strrchr(method, '.');
	const char *end = strchrnul(method, '.');

	for (const char *next;
	     --parts && *end && (next = strchr(end + 1, '.')) && next < class_end;)
		end = next;
	return (size_t)(end - method);
}
