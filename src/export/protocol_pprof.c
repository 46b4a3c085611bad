/* Pyroscope and Parca both take pprof files in envelopes of labels. */

#include <jansson.h>
#include <pyroscope.pb-c.h>

#include "export/protocol.h"

static Pyroscope__Label pyroscope_label(const char *name, const char *value)
{
	Pyroscope__Label label = PYROSCOPE__LABEL__INIT;

	label.name = (char *)name;
	label.value = (char *)value;
	return label;
}

struct stream_buffer {
	ProtobufCBuffer buffer;
	FILE *stream;
};

static void append_to_stream(ProtobufCBuffer *buffer, size_t size, const uint8_t *bytes)
{
	fwrite(bytes, 1, size, ((struct stream_buffer *)buffer)->stream);
}

/* Writes a request for one series. Protobuf reads several in a row as one request for them all. */
static void write_for_pyroscope(const struct shipment *shipment, FILE *stream)
{
	Pyroscope__PushRequest request = PYROSCOPE__PUSH_REQUEST__INIT;
	Pyroscope__Series series = PYROSCOPE__SERIES__INIT;
	Pyroscope__Sample sample = PYROSCOPE__SAMPLE__INIT;
	Pyroscope__Label labels[MAX_SHIPMENT_LABELS + 1];
	Pyroscope__Label *pointers[MAX_SHIPMENT_LABELS + 1];

	for (size_t i = 0; i < shipment->label_count; i++)
		labels[series.n_labels++] =
			pyroscope_label(shipment->labels[i].name, shipment->labels[i].value);
	/* Tells the server that the values are not running totals. */
	labels[series.n_labels++] = pyroscope_label("__delta__", "false");
	for (size_t i = 0; i < series.n_labels; i++)
		pointers[i] = &labels[i];
	sample.raw_profile =
		(ProtobufCBinaryData){ shipment->pprof.size, (uint8_t *)shipment->pprof.data };
	series.labels = pointers;
	series.samples = (Pyroscope__Sample *[]){ &sample };
	series.n_samples = 1;
	request.series = (Pyroscope__Series *[]){ &series };
	request.n_series = 1;

	struct stream_buffer output = { { append_to_stream }, stream };
	pyroscope__push_request__pack_to_buffer(&request, &output.buffer);
}

static struct error *encode_for_pyroscope(const struct shipment *shipments, size_t count,
					  struct bytes *body)
{
	FILE *stream = open_memstream(&body->data, &body->size);

	if (!stream)
		return error_oom();
	for (size_t i = 0; i < count; i++)
		write_for_pyroscope(&shipments[i], stream);
	return bytes_finish(body, stream, NULL);
}

/* NULL without memory. */
static json_t *series_for_parca(const struct shipment *shipment)
{
	AUTO_FREE char *encoded = bytes_to_base64(shipment->pprof.data, shipment->pprof.size);
	json_auto_t *pairs = json_array();

	for (size_t i = 0; i < shipment->label_count; i++) {
		const struct shipment_label *label = &shipment->labels[i];

		if (json_array_append_new(pairs, json_pack("{ss ss}", "name", label->name, "value",
							   label->value)))
			return NULL;
	}
	return json_pack("{s{sO} s[{ss}]}", "labels", "labels", pairs, "samples", "rawProfile",
			 encoded);
}

static struct error *encode_for_parca(const struct shipment *shipments, size_t count,
				      struct bytes *body)
{
	json_auto_t *series = json_array();

	for (size_t i = 0; i < count; i++) {
		if (json_array_append_new(series, series_for_parca(&shipments[i])))
			return error_oom();
	}

	json_auto_t *request = json_pack("{sO}", "series", series);
	if (!(body->data = json_dumps(request, JSON_COMPACT)))
		return error_oom();
	body->size = strlen(body->data);
	return NULL;
}

/* Both stores explain a failure in this way. */
static struct receipt read_json_failure(const struct bytes *body)
{
	json_auto_t *failure = json_loadb(body->data, body->size, 0, NULL);
	const char *message = json_string_value(json_object_get(failure, "message"));

	return (struct receipt){ .complaint = message ? strdup(message) : NULL };
}

static struct receipt read_pyroscope_reply(const struct bytes *body, bool is_success)
{
	if (!is_success)
		return read_json_failure(body);

	Pyroscope__PushResponse *response =
		pyroscope__push_response__unpack(NULL, body->size, (const uint8_t *)body->data);
	struct receipt receipt = { .is_genuine = response != NULL };
	protobuf_c_message_free_unpacked((ProtobufCMessage *)response, NULL);
	return receipt;
}

/* Much that is not Parca answers in JSON too, but hardly with an empty object. */
static struct receipt read_parca_reply(const struct bytes *body, bool is_success)
{
	if (!is_success)
		return read_json_failure(body);

	json_auto_t *response = json_loadb(body->data, body->size, 0, NULL);
	return (struct receipt){ .is_genuine =
					 json_is_object(response) && !json_object_size(response) };
}

const struct protocol pyroscope_protocol = {
	.name = "pyroscope",
	.path = "/push.v1.PusherService/Push",
	.content_type = "application/proto",
	.headers = (const char *const[]){ "Connect-Protocol-Version: 1", NULL },
	.max_samples = PYROSCOPE_MAX_SAMPLES,
	.max_depth = PYROSCOPE_MAX_DEPTH,
	.max_bytes = PYROSCOPE_MAX_BYTES,
	.bytes_per_second = PYROSCOPE_BYTES_PER_SECOND,
	.types_by_period = true,
	.retries_any_server_error = true,
	.encode = encode_for_pyroscope,
	.read_reply = read_pyroscope_reply,
};

const struct protocol parca_protocol = {
	.name = "parca",
	.path = "/api/profiles/writeraw",
	.content_type = "application/json",
	.headers = (const char *const[]){ NULL },
	.max_samples = SIZE_MAX,
	/* It would take more, but allows only five seconds for the upload. */
	.max_bytes = 4 << 20,
	.ignores_sample_labels = true,
	.is_all_or_nothing = true,
	.encode = encode_for_parca,
	.read_reply = read_parca_reply,
};
