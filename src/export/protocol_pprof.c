/* Pyroscope and Parca both take a pprof file in an envelope of labels. */

#include <jansson.h>
#include <pyroscope.pb-c.h>

#include "base/cursor.h"
#include "export/protocol.h"

typedef VECTOR(Pyroscope__Label) label_list;

static const char *profile_name(const struct profile *profile)
{
	const char *type = profile_string(
		profile, profile->sample_types.items[profile_default_type(profile)].type);

	if (equals(type, "cpu"))
		return "process_cpu";
	return starts_with(type, "gil_") ? "gil" : type;
}

static bool add_label(label_list *labels, const char *name, const char *value)
{
	Pyroscope__Label label = PYROSCOPE__LABEL__INIT;

	label.name = (char *)name;
	label.value = (char *)value;
	return !*value || vector_push(labels, label);
}

static bool list_labels(const struct shipment *shipment, label_list *labels)
{
	bool is_listed = add_label(labels, "__name__", profile_name(shipment->profile)) &&
			 add_label(labels, "service_name", shipment->series->service);

	for (enum workload_label i = 0; is_listed && i < WORKLOAD_LABEL_COUNT; i++)
		is_listed = add_label(labels, workload_label_key(i), shipment->series->workload[i]);
	vector_for_each(label, shipment->labels)
		is_listed = is_listed && add_label(labels, label->name, label->value);
	return is_listed;
}

/* These two give false when memory runs out. */

static bool wrap_for_pyroscope(label_list *labels, const struct bytes *pprof, struct bytes *body)
{
	/* Tells the server that the values are not running totals. */
	if (!add_label(labels, "__delta__", "false"))
		return false;

	Pyroscope__PushRequest request = PYROSCOPE__PUSH_REQUEST__INIT;
	Pyroscope__Series series = PYROSCOPE__SERIES__INIT;
	Pyroscope__Sample sample = PYROSCOPE__SAMPLE__INIT;
	AUTO_FREE Pyroscope__Label **pointers = calloc(labels->count, sizeof(Pyroscope__Label *));
	if (!pointers)
		return false;
	vector_for_each(label, labels)
		pointers[series.n_labels++] = label;
	sample.raw_profile = (ProtobufCBinaryData){ pprof->size, (uint8_t *)pprof->data };
	series.labels = pointers;
	series.samples = (Pyroscope__Sample *[]){ &sample };
	series.n_samples = 1;
	request.series = (Pyroscope__Series *[]){ &series };
	request.n_series = 1;

	body->data = malloc(pyroscope__push_request__get_packed_size(&request));
	if (body->data)
		body->size = pyroscope__push_request__pack(&request, (uint8_t *)body->data);
	return body->data != NULL;
}

static bool wrap_for_parca(label_list *labels, const struct bytes *pprof, struct bytes *body)
{
	AUTO_FREE char *encoded = bytes_to_base64(pprof->data, pprof->size);
	json_auto_t *pairs = json_array();

	vector_for_each(label, labels) {
		if (json_array_append_new(pairs, json_pack("{ss ss}", "name", label->name, "value",
							   label->value)))
			return false;
	}

	json_auto_t *request = json_pack("{s[{s{sO} s[{ss}]}]}", "series", "labels", "labels",
					 pairs, "samples", "rawProfile", encoded);
	body->data = json_dumps(request, JSON_COMPACT);
	body->size = body->data ? strlen(body->data) : 0;
	return body->data != NULL;
}

static struct error *encode(const struct shipment *shipment, typeof(wrap_for_parca) *wrap,
			    struct bytes *body, size_t *size)
{
	label_list labels = { 0 };
	struct bytes pprof;

	TRY(bytes_from_profile(FORMAT_PPROF, shipment->profile, NULL, &pprof));

	/* A gzip file ends with the size of what is in it. */
	struct cursor trailer = cursor_over(pprof.data + pprof.size - 4, 4);
	*size = cursor_unsigned(&trailer, 4);

	bool is_wrapped = list_labels(shipment, &labels) && wrap(&labels, &pprof, body);
	vector_free(&labels);
	free(pprof.data);
	return is_wrapped ? NULL : error_oom();
}

static struct error *encode_for_pyroscope(const struct shipment *shipment, struct bytes *body,
					  size_t *size)
{
	return encode(shipment, wrap_for_pyroscope, body, size);
}

static struct error *encode_for_parca(const struct shipment *shipment, struct bytes *body,
				      size_t *size)
{
	return encode(shipment, wrap_for_parca, body, size);
}

const struct protocol pyroscope_protocol = {
	.name = "pyroscope",
	.path = "/push.v1.PusherService/Push",
	.headers = (const char *const[]){ "Content-Type: application/proto",
					  "Connect-Protocol-Version: 1", NULL },
	.max_samples = 16000,
	/* Half of the default burst of its rate limit, past which a profile never gets in. */
	.max_bytes = 1 << 20,
	/* It would cut the inner end, silently. */
	.max_depth = 1000,
	.retries_any_server_error = true,
	.encode = encode_for_pyroscope,
};

const struct protocol parca_protocol = {
	.name = "parca",
	.path = "/api/profiles/writeraw",
	.headers = (const char *const[]){ "Content-Type: application/json", NULL },
	.max_samples = SIZE_MAX,
	/* It would take more, but allows only five seconds for the upload. */
	.max_bytes = 4 << 20,
	.encode = encode_for_parca,
};
