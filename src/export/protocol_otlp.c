/* The series of a request share one dictionary, so their stacks are first gathered in one profile.
 * OTLP's tables start with an empty entry, so that profile's ids serve as indices into them. */

#include <libdeflate.h>
#include <otlp.pb-c.h>

#include "export/protocol.h"
#include "format/input.h"
#include "format/pprof/arena.h"
#include "profile/labels.h"
#include "profile/transfer.h"

#define GZIP_LEVEL 1

struct attribute {
	const char *text; /* the profile's own or a constant, so equal ones are at one address */
	int64_t number;
	uint64_t key;
};

/* Once memory has run out the tables are unfinished, and `has_failed` keeps them from use. */
struct builder {
	struct profile *profile;
	struct arena arena;
	struct pool strings;
	struct pool attributes; /* of struct attribute; the first is a zeroed one */
	struct pool stacks;     /* the ids of those in use; the first is 0 */
	Otlp__Dictionary dictionary;
	bool has_failed;
};

static void *allocate(struct builder *builder, size_t size)
{
	void *block = arena_allocate(&builder->arena, size);

	builder->has_failed |= !block;
	return block;
}

/* An array of pointers to `count` empty messages, or NULL. */
static void *new_messages(struct builder *builder, const ProtobufCMessageDescriptor *type,
			  size_t count)
{
	void **pointers = allocate(builder, count * (sizeof(void *) + type->sizeof_message));

	for (size_t i = 0; pointers && i < count; i++) {
		pointers[i] = (char *)(pointers + count) + i * type->sizeof_message;
		protobuf_c_message_init(type, pointers[i]);
	}
	return pointers;
}

/* Gives a message's repeated field `count` empty entries. False without memory. */
#define MAKE_ROOM(builder, message, field, type, count)                                \
	((message)->n_##field = (count),                                               \
	 (message)->field = new_messages(builder, &otlp__##type##__descriptor, count), \
	 (message)->field != NULL)

static int32_t intern(struct builder *builder, struct pool *pool, const void *bytes, size_t size)
{
	uint32_t number = pool_intern(pool, bytes, size);

	builder->has_failed |= number == POOL_FAILED;
	return (int32_t)number;
}

static int32_t intern_text(struct builder *builder, const char *text)
{
	return intern(builder, &builder->strings, text, strlen(text));
}

static int32_t copy_string(struct builder *builder, uint64_t number)
{
	return intern_text(builder, profile_string(builder->profile, (uint32_t)number));
}

static int32_t intern_attribute(struct builder *builder, const char *key, const char *text,
				int64_t number)
{
	struct attribute attribute = { text, number, (uint64_t)intern_text(builder, key) };

	return intern(builder, &builder->attributes, &attribute, sizeof(attribute));
}

/* A list of just this attribute. */
static int32_t *only_attribute(struct builder *builder, const char *key, const char *text)
{
	int32_t *list = allocate(builder, sizeof(*list));

	if (list)
		*list = intern_attribute(builder, key, text, 0);
	return list;
}

static Otlp__Value *new_value(struct builder *builder, const char *text, int64_t number)
{
	Otlp__Value *value = allocate(builder, sizeof(*value));

	if (!value)
		return NULL;
	otlp__value__init(value);
	value->kind_case = text ? OTLP__VALUE__KIND_TEXT : OTLP__VALUE__KIND_NUMBER;
	if (text)
		value->text = (char *)text;
	else
		value->number = number;
	return value;
}

/* OpenTelemetry's name for one of stacktap's labels. */
static const char *conventional_key(const char *key)
{
	static const char *const names[][2] = {
		{ LABEL_PID, "process.pid" },
		{ LABEL_TID, "thread.id" },
		{ LABEL_THREAD, "thread.name" },
		{ LABEL_PROCESS, "process.executable.name" },
		{ LABEL_CONTAINER, "container.id" },
		{ LABEL_POD, "k8s.pod.uid" },
		{ LABEL_UNIT, "systemd.unit" },
		{ LABEL_NAMESPACE, "k8s.namespace.name" },
		{ LABEL_POD_NAME, "k8s.pod.name" },
		{ LABEL_CONTAINER_NAME, "container.name" },
		{ LABEL_SERVICE_NAME, "service.name" },
		{ LABEL_PROFILE_NAME, NULL },
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (equals(key, names[i][0]))
			return names[i][1];
	}
	return key;
}

static void add_mappings(struct builder *builder)
{
	const struct profile *profile = builder->profile;
	Otlp__Dictionary *tables = &builder->dictionary;

	if (!MAKE_ROOM(builder, tables, mappings, mapping, pool_count(&profile->mappings) + 1))
		return;
	for (uint32_t id = 1; id < tables->n_mappings; id++) {
		const struct profile_mapping *mapping = profile_mapping(profile, id);
		Otlp__Mapping *wire = tables->mappings[id];

		wire->memory_start = mapping->start;
		wire->memory_limit = mapping->limit;
		wire->file_offset = mapping->file_offset;
		wire->filename = copy_string(builder, mapping->file);
		if (!mapping->build_id)
			continue;
		wire->n_attributes = 1;
		wire->attributes = only_attribute(builder, "process.executable.build_id.gnu",
						  profile_string(profile, mapping->build_id));
	}
}

static void add_functions(struct builder *builder)
{
	const struct profile *profile = builder->profile;
	Otlp__Dictionary *tables = &builder->dictionary;

	if (!MAKE_ROOM(builder, tables, functions, function, pool_count(&profile->functions) + 1))
		return;
	for (uint32_t id = 1; id < tables->n_functions; id++) {
		const struct profile_function *function = profile_function(profile, id);
		Otlp__Function *wire = tables->functions[id];

		wire->name = copy_string(builder, function->name);
		wire->system_name = copy_string(builder, function->system_name);
		wire->filename = copy_string(builder, function->file);
		wire->start_line = function->start_line;
	}
}

/* NULL for a marker, which is of no type that OpenTelemetry knows. */
static const char *frame_type(const struct profile *profile, uint32_t mapping)
{
	const char *file = profile_string(profile, profile_mapping(profile, mapping)->file);

	if (equals(file, MAPPING_PYTHON))
		return "cpython";
	if (equals(file, MAPPING_JAVA))
		return "jvm";
	if (equals(file, MAPPING_JAVASCRIPT))
		return "v8js";
	if (equals(file, MAPPING_KERNEL))
		return "kernel";
	return equals(file, MAPPING_MARKER) ? NULL : "native";
}

static void add_locations(struct builder *builder)
{
	const struct profile *profile = builder->profile;
	Otlp__Dictionary *tables = &builder->dictionary;

	if (!MAKE_ROOM(builder, tables, locations, location, pool_count(&profile->locations) + 1))
		return;
	for (uint32_t id = 1; id < tables->n_locations; id++) {
		const struct profile_location *location = profile_location(profile, id);
		const char *type = frame_type(profile, location->mapping);
		Otlp__Location *wire = tables->locations[id];

		wire->mapping = (int32_t)location->mapping;
		wire->address = location->address;
		if (type) {
			wire->n_attributes = 1;
			wire->attributes = only_attribute(builder, "profile.frame.type", type);
		}
		if (!MAKE_ROOM(builder, wire, lines, line, location->line_count))
			return;
		for (size_t i = 0; i < location->line_count; i++) {
			wire->lines[i]->function = (int32_t)location->lines[i].function;
			wire->lines[i]->line = location->lines[i].line;
			wire->lines[i]->column = location->lines[i].column;
		}
	}
}

/* These tables are filled as the others refer to them, so they come last. */
static void add_interned(struct builder *builder)
{
	Otlp__Dictionary *tables = &builder->dictionary;
	static const uint8_t no_id[16];

	tables->n_strings = pool_count(&builder->strings);
	tables->strings = allocate(builder, tables->n_strings * sizeof(char *));
	if (!tables->strings || !MAKE_ROOM(builder, tables, links, link, 1) ||
	    !MAKE_ROOM(builder, tables, stacks, stack, pool_count(&builder->stacks)) ||
	    !MAKE_ROOM(builder, tables, attributes, attribute, pool_count(&builder->attributes)))
		return;
	tables->links[0]->trace_id = (ProtobufCBinaryData){ 16, (uint8_t *)no_id };
	tables->links[0]->span_id = (ProtobufCBinaryData){ 8, (uint8_t *)no_id };
	for (uint32_t i = 0; i < tables->n_strings; i++)
		tables->strings[i] = (char *)pool_bytes(&builder->strings, i);
	for (uint32_t i = 1; i < tables->n_stacks; i++) {
		const uint32_t *id = pool_bytes(&builder->stacks, i);
		Otlp__Stack *wire = tables->stacks[i];

		wire->locations =
			(int32_t *)profile_stack(builder->profile, *id, &wire->n_locations);
	}
	for (uint32_t i = 1; i < tables->n_attributes; i++) {
		const struct attribute *attribute = pool_bytes(&builder->attributes, i);

		tables->attributes[i]->key = (int32_t)attribute->key;
		tables->attributes[i]->value =
			new_value(builder, attribute->text, attribute->number);
	}
}

static void fill_sample(struct builder *builder, struct transfer *transfer, Otlp__Sample *wire,
			const struct profile_sample *sample, size_t type)
{
	const struct profile *profile = builder->profile;
	uint32_t stack = transfer_stack(transfer, sample->stack);
	uint32_t set = transfer_labels(transfer, sample->labels);

	wire->values = allocate(builder, sizeof(*wire->values));
	if (!wire->values || !set) {
		builder->has_failed = true;
		return;
	}
	wire->values[wire->n_values++] = sample->values[type];
	wire->stack = intern(builder, &builder->stacks, &stack, sizeof(stack));

	const struct profile_label *labels = profile_labels(profile, set, &wire->n_attributes);
	wire->attributes = allocate(builder, wire->n_attributes * sizeof(int32_t));
	for (size_t i = 0; wire->attributes && i < wire->n_attributes; i++)
		wire->attributes[i] = intern_attribute(
			builder, conventional_key(profile_string(profile, (uint32_t)labels[i].key)),
			labels[i].text ? profile_string(profile, labels[i].text) : NULL,
			labels[i].number);
}

static Otlp__ValueType *new_type(struct builder *builder, const struct profile *part,
				 struct profile_value_type type)
{
	Otlp__ValueType *wire = allocate(builder, sizeof(*wire));

	if (wire) {
		otlp__value_type__init(wire);
		wire->type = intern_text(builder, profile_string(part, type.type));
		wire->unit = intern_text(builder, profile_string(part, type.unit));
	}
	return wire;
}

/* A profile here has one sample type. Receivers know CPU time as a count of samples with a period.
 */
static size_t count_profiles(const struct profile *profile)
{
	const char *first = profile_string(profile, profile->sample_types.items[0].type);

	return equals(first, "samples") ? 1 : profile->sample_types.count;
}

static void add_profiles(struct builder *builder, struct transfer *transfer,
			 Otlp__ScopeProfiles *scope)
{
	const struct profile *part = transfer->from;

	if (!MAKE_ROOM(builder, scope, profiles, profile, count_profiles(part)))
		return;
	for (size_t type = 0; type < scope->n_profiles; type++) {
		Otlp__Profile *wire = scope->profiles[type];
		size_t next = 0;

		wire->sample_type = new_type(builder, part, part->sample_types.items[type]);
		wire->time_unix_nano = (uint64_t)part->time_ns;
		wire->duration_nano = (uint64_t)part->duration_ns;
		wire->period_type = new_type(builder, part, part->period_type);
		wire->period = part->period;
		if (!MAKE_ROOM(builder, wire, samples, sample, table_count(&part->samples)))
			return;
		table_for_each(struct profile_sample, sample, &part->samples)
			fill_sample(builder, transfer, wire->samples[next++], sample, type);
	}
}

/* Mappings that differ only in what OTLP has no room for must become one entry. */
static void gather_mappings(struct transfer *transfer)
{
	for (uint32_t id = 1; id <= pool_count(&transfer->from->mappings); id++) {
		struct profile_mapping mapping = *profile_mapping(transfer->from, id);

		mapping.flags = mapping.roles = 0;
		mapping.file = transfer_string(transfer, mapping.file);
		mapping.build_id = transfer_string(transfer, mapping.build_id);
		transfer->mappings[id] = profile_intern_mapping(transfer->to, &mapping);
	}
}

static struct error *add_samples(struct builder *builder, const struct bytes *pprof,
				 Otlp__ScopeProfiles *scope)
{
	struct transfer transfer = { 0 };
	struct profile *part;

	TRY(input_parse(pprof->data, pprof->size, "a queued profile", &part));

	struct error *error = transfer_init(&transfer, builder->profile, part);
	if (!error) {
		gather_mappings(&transfer);
		add_profiles(builder, &transfer, scope);
	}
	transfer_clear(&transfer);
	profile_free(part);
	return error ?: profile_check(builder->profile);
}

/* In a pod, container.name would be the runtime's name for it, which is not the manifest's. */
static const char *resource_key(const struct shipment *shipment, const char *name)
{
	if (!equals(name, conventional_key(LABEL_CONTAINER_NAME)))
		return name;
	for (size_t i = 0; i < shipment->label_count; i++) {
		if (equals(shipment->labels[i].name, conventional_key(LABEL_POD_NAME)))
			return "k8s.container.name";
	}
	return name;
}

static struct error *add_shipment(struct builder *builder, const struct shipment *shipment,
				  Otlp__ResourceProfiles *wire)
{
	Otlp__Resource *resource = wire->resource = allocate(builder, sizeof(*resource));
	Otlp__Scope *scope = allocate(builder, sizeof(*scope));

	if (!resource || !scope || !MAKE_ROOM(builder, wire, scope_profiles, scope_profiles, 1))
		return error_oom();
	otlp__resource__init(resource);
	if (!MAKE_ROOM(builder, resource, attributes, key_value, shipment->label_count))
		return error_oom();
	for (size_t i = 0; i < shipment->label_count; i++) {
		resource->attributes[i]->key =
			(char *)resource_key(shipment, shipment->labels[i].name);
		resource->attributes[i]->value = new_value(builder, shipment->labels[i].value, 0);
	}
	otlp__scope__init(scope);
	scope->name = (char *)"stacktap";
	scope->version = (char *)STACKTAP_VERSION;
	wire->scope_profiles[0]->scope = scope;
	return add_samples(builder, &shipment->pprof, wire->scope_profiles[0]);
}

static struct error *pack(const Otlp__Request *request, struct bytes *body)
{
	size_t size = otlp__request__get_packed_size(request);
	size_t room = libdeflate_gzip_compress_bound(NULL, size);
	AUTO_FREE uint8_t *packed = malloc(size);
	AUTO_FREE char *gzipped = malloc(room);
	struct libdeflate_compressor *compressor =
		packed && gzipped ? libdeflate_alloc_compressor(GZIP_LEVEL) : NULL;
	if (!compressor)
		return error_oom();
	otlp__request__pack(request, packed);
	body->size = libdeflate_gzip_compress(compressor, packed, size, gzipped, room);
	libdeflate_free_compressor(compressor);
	body->data = TAKE(gzipped);
	return NULL;
}

static struct error *build(struct builder *builder, const struct shipment *shipments, size_t count,
			   struct bytes *body)
{
	Otlp__Request request = OTLP__REQUEST__INIT;

	intern_attribute(builder, "", NULL, 0);
	intern(builder, &builder->stacks, &(uint32_t){ 0 }, sizeof(uint32_t));
	if (!builder->profile ||
	    !MAKE_ROOM(builder, &request, resource_profiles, resource_profiles, count))
		return error_oom();
	for (size_t i = 0; i < count; i++)
		TRY(add_shipment(builder, &shipments[i], request.resource_profiles[i]));
	add_mappings(builder);
	add_functions(builder);
	add_locations(builder);
	add_interned(builder);
	request.dictionary = &builder->dictionary;
	return builder->has_failed ? error_oom() : pack(&request, body);
}

static struct error *encode(const struct shipment *shipments, size_t count, struct bytes *body)
{
	struct builder builder = { profile_new_blank(), .dictionary = OTLP__DICTIONARY__INIT };
	struct error *error = build(&builder, shipments, count, body);

	profile_free(builder.profile);
	arena_clear(&builder.arena);
	pool_clear(&builder.strings);
	pool_clear(&builder.attributes);
	pool_clear(&builder.stacks);
	return error;
}

static struct receipt read_reply(const struct bytes *body, bool is_success)
{
	const uint8_t *bytes = (const uint8_t *)body->data;
	struct receipt receipt = { 0 };

	if (is_success) {
		Otlp__Response *response = otlp__response__unpack(NULL, body->size, bytes);

		receipt.is_genuine = response != NULL;
		if (response && response->partial_success) {
			receipt.rejected = response->partial_success->rejected_profiles;
			receipt.complaint = strdup(response->partial_success->error_message);
		}
		protobuf_c_message_free_unpacked((ProtobufCMessage *)response, NULL);
	} else {
		Otlp__Status *status = otlp__status__unpack(NULL, body->size, bytes);

		if (status && *status->message)
			receipt.complaint = strdup(status->message);
		protobuf_c_message_free_unpacked((ProtobufCMessage *)status, NULL);
	}
	return receipt;
}

const struct protocol otlp_protocol = {
	.name = "otlp",
	.path = "/v1development/profiles",
	.content_type = "application/x-protobuf",
	.headers = (const char *const[]){ "Content-Encoding: gzip", NULL },
	.max_samples = PYROSCOPE_MAX_SAMPLES,
	.max_depth = PYROSCOPE_MAX_DEPTH,
	.max_bytes = PYROSCOPE_MAX_BYTES,
	.bytes_per_second = PYROSCOPE_BYTES_PER_SECOND,
	.types_by_period = true,
	/* Many receivers answer 202 or 204, and OpenTelemetry's own exporters accept that. */
	.allows_bare_success = true,
	.label_name = conventional_key,
	.count_profiles = count_profiles,
	.encode = encode,
	.read_reply = read_reply,
};
