#include "export/metrics.h"

#include <ctype.h>
#include <dirent.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/marker.h"

static void declare(FILE *stream, const char *name, const char *help)
{
	fprintf(stream, "# HELP %s %s\n# TYPE %s %s\n", name, help, name,
		ends_with(name, "_total") ? "counter" : "gauge");
}

static void write_plain(FILE *stream, const char *name, const char *help, double value)
{
	declare(stream, name, help);
	fprintf(stream, "%s %.15g\n", name, value);
}

/* "[truncated: stack bytes]" is stack_bytes. */
static void write_cause(FILE *stream, enum cause cause)
{
	const char *marker = cause_marker(cause);
	const char *colon = strchr(marker, ':');

	for (const char *next = colon ? colon + 2 : marker + 1; *next != ']'; next++)
		fputc(isalnum((unsigned char)*next) ? *next : '_', stream);
}

static void write_samples(const struct recording_counts *counts, FILE *stream)
{
	write_plain(stream, "stacktap_samples_total", "Samples taken, lost ones included.",
		    (double)counts->samples);
	write_plain(stream, "stacktap_whole_samples_total", "Samples whose stack is whole.",
		    (double)counts->whole);
	write_plain(stream, "stacktap_whole_stack_ratio",
		    "The share of whole stacks since the start; 1 before the first sample.",
		    counts->samples ? (double)counts->whole / (double)counts->samples : 1);
	declare(stream, "stacktap_incomplete_samples_total",
		"Samples that were lost or whose stack is cut short. One may have several causes.");
	for (enum cause cause = CAUSE_NONE + 1; cause < CAUSE_COUNT; cause++) {
		fputs("stacktap_incomplete_samples_total{cause=\"", stream);
		write_cause(stream, cause);
		fprintf(stream, "\"} %" PRIu64 "\n", counts->by_cause[cause]);
	}
}

static void write_deliveries(const struct metrics *metrics, FILE *stream)
{
	static const char *const results[OUTCOME_COUNT] = { "delivered", "failed", "dropped" };
	const struct outbox_status *first = metrics->destinations;
	const struct outbox_status *end = first + metrics->destination_count;

	declare(stream, "stacktap_deliveries_total",
		"Profiles that were pushed or written, failed for good, or left a full queue.");
	for (const struct outbox_status *status = first; status < end; status++) {
		for (size_t i = 0; i < OUTCOME_COUNT; i++)
			fprintf(stream,
				"stacktap_deliveries_total{destination=\"%s\",result=\"%s\"} "
				"%" PRIu64 "\n",
				status->name, results[i], status->outcomes[i]);
	}
	declare(stream, "stacktap_delivery_retries_total",
		"Failed attempts after which a profile was kept for another.");
	for (const struct outbox_status *status = first; status < end; status++)
		fprintf(stream, "stacktap_delivery_retries_total{destination=\"%s\"} %" PRIu64 "\n",
			status->name, status->retries);
	declare(stream, "stacktap_queue_bytes", "The size of the profiles that await delivery.");
	for (const struct outbox_status *status = first; status < end; status++)
		fprintf(stream, "stacktap_queue_bytes{destination=\"%s\"} %" PRIu64 "\n",
			status->name, status->queued_bytes);
}

static double number_after(const char *text, const char *key)
{
	const char *found = text ? strstr(text, key) : NULL;

	return found ? (double)strtoull(found + strlen(key), NULL, 10) : 0;
}

static double map_bytes(DIR *descriptors, const char *name)
{
	char kind[32] = "";

	if (readlinkat(dirfd(descriptors), name, kind, sizeof(kind) - 1) < 0 ||
	    !equals(kind, "anon_inode:bpf-map"))
		return 0;

	AUTO_FREE char *details = read_kernel_file(NULL, "/proc/self/fdinfo/%s", name);
	return number_after(details, "memlock:");
}

static void write_resources(FILE *stream, uint64_t cpu_apart_ns)
{
	AUTO_FREE char *status = read_kernel_file(NULL, "/proc/self/status");
	DIR *descriptors = opendir("/proc/self/fd");
	double descriptor_count = 0;
	double bpf_bytes = 0;

	write_plain(stream, "process_cpu_seconds_total", "CPU time that stacktap itself has used.",
		    (double)(clock_ns(CLOCK_PROCESS_CPUTIME_ID) + cpu_apart_ns) / NS_PER_SECOND);
	write_plain(stream, "process_resident_memory_bytes", "Resident memory.",
		    number_after(status, "\nVmRSS:") * 1024);
	if (!descriptors)
		return;
	for (const struct dirent *entry; (entry = readdir(descriptors));) {
		descriptor_count += entry->d_name[0] != '.';
		bpf_bytes += map_bytes(descriptors, entry->d_name);
	}
	closedir(descriptors);
	write_plain(stream, "process_open_fds", "Open descriptors.", descriptor_count);
	write_plain(stream, "stacktap_bpf_map_bytes",
		    "Memory of BPF maps, by the kernel's account.", bpf_bytes);
}

void metrics_write(const struct metrics *metrics, FILE *stream)
{
	declare(stream, "stacktap_build_info", "Always 1.");
	fputs("stacktap_build_info{version=\"" STACKTAP_VERSION "\"} 1\n", stream);
	write_samples(&metrics->counts, stream);
	write_deliveries(metrics, stream);
	write_plain(stream, "stacktap_open_profile_requests", "Profiles that are being served.",
		    metrics->open_requests);
	write_resources(stream, metrics->cpu_apart_ns);
}
