#include "format/workload_text.h"

#include "base/text.h"

void workload_print(FILE *stream, const char *before, const struct workload *workload)
{
	const struct workload_names *names = workload ? &workload->names : NULL;
	const char *separator = "";

	if (!workload || !(*workload->container || *workload->pod || *workload->unit))
		return;
	fprintf(stream, "%sin ", before);
	if (*names->container_name)
		fprintf(stream, "container %s", names->container_name);
	else if (*workload->container)
		fprintf(stream, "container %.*s", SHORT_CONTAINER_ID, workload->container);
	separator = *workload->container ? ", " : separator;
	if (*names->pod_name)
		fprintf(stream, "%spod %s/%s", separator, names->namespace, names->pod_name);
	else if (*workload->pod)
		fprintf(stream, "%spod %s", separator, workload->pod);
	separator = *workload->pod ? ", " : separator;
	if (*workload->unit)
		fprintf(stream, "%sunit ", separator);
	text_print(stream, workload->unit);
}
