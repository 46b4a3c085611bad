#pragma once

/* Where a JVM keeps what: the offsets, addresses and sizes in the tables that libjvm exports for
 * debuggers. Fields come, go and change their widths between releases, so each is looked up. */

#include "process/memory.h"

/* Each has its name here, and one or two in the tables. Those of `sizeof` are of types. */
#define HOTSPOT_NEEDED_FIELDS(X)                                                                \
	X(release, "Abstract_VM_Version::_s_vm_release", "")                                    \
	X(major_version, "Abstract_VM_Version::_vm_major_version", "")                          \
	X(call_stub_return, "StubRoutines::_call_stub_return_address", "")                      \
	X(java_heap, "Universe::_collectedHeap", "")                                            \
	X(java_heap_collections, "CollectedHeap::_total_collections", "")                       \
	X(array_length, "GrowableArrayBase::_len", "GenericGrowableArray::_len")                \
	X(array_items, "GrowableArray<int>::_data", "")                                         \
	X(heap_memory, "CodeHeap::_memory", "")                                                 \
	X(heap_map, "CodeHeap::_segmap", "")                                                    \
	X(heap_segment_shift, "CodeHeap::_log2_segment_size", "")                               \
	X(space_low, "VirtualSpace::_low_boundary", "")                                         \
	X(space_high, "VirtualSpace::_high_boundary", "")                                       \
	X(block_is_used, "HeapBlock::Header::_used", "")                                        \
	X(block_bytes, "sizeof::HeapBlock", "")                                                 \
	X(blob_bytes, "sizeof::CodeBlob", "")                                                   \
	X(blob_name, "CodeBlob::_name", "")                                                     \
	X(blob_size, "CodeBlob::_size", "")                                                     \
	X(blob_code, "CodeBlob::_code_begin", "CodeBlob::_code_offset")                         \
	X(blob_data, "CodeBlob::_data_offset", "")                                              \
	X(blob_frame_words, "CodeBlob::_frame_size", "")                                        \
	X(blob_frame_complete, "CodeBlob::_frame_complete_offset", "")                          \
	X(nmethod_bytes, "sizeof::nmethod", "")                                                 \
	X(nmethod_method, "nmethod::_method", "CompiledMethod::_method")                        \
	X(nmethod_id, "nmethod::_compile_id", "")                                               \
	X(nmethod_entry, "nmethod::_verified_entry_point", "nmethod::_verified_entry_offset")   \
	X(nmethod_loop_entry, "nmethod::_osr_entry_point", "")                                  \
	X(nmethod_stubs, "nmethod::_stub_offset", "")                                           \
	X(nmethod_handler, "nmethod::_exception_offset", "")                                    \
	X(nmethod_original_pc, "nmethod::_orig_pc_offset", "")                                  \
	X(nmethod_points, "nmethod::_scopes_pcs_offset", "")                                    \
	X(nmethod_scopes, "nmethod::_scopes_data_offset", "CompiledMethod::_scopes_data_begin") \
	X(point_bytes, "sizeof::PcDesc", "")                                                    \
	X(point_offset, "PcDesc::_pc_offset", "")                                               \
	X(point_scope, "PcDesc::_scope_decode_offset", "")                                      \
	X(point_flags, "PcDesc::_flags", "")                                                    \
	X(interpreter, "AbstractInterpreter::_code", "")                                        \
	X(queue_start, "StubQueue::_stub_buffer", "")                                           \
	X(queue_size, "StubQueue::_queue_end", "")                                              \
	X(codelet_bytes, "sizeof::InterpreterCodelet", "")                                      \
	X(codelet_size, "InterpreterCodelet::_size", "")                                        \
	X(codelet_name, "InterpreterCodelet::_description", "")                                 \
	X(method_body, "Method::_constMethod", "")                                              \
	X(body_bytes, "sizeof::ConstMethod", "")                                                \
	X(body_pool, "ConstMethod::_constants", "")                                             \
	X(body_words, "ConstMethod::_constMethod_size", "")                                     \
	X(body_flags, "ConstMethod::_flags", "ConstMethod::_flags._flags")                      \
	X(body_code_size, "ConstMethod::_code_size", "")                                        \
	X(body_name, "ConstMethod::_name_index", "")                                            \
	X(pool_bytes, "sizeof::ConstantPool", "")                                               \
	X(pool_length, "ConstantPool::_length", "")                                             \
	X(pool_cache, "ConstantPool::_cache", "")                                               \
	X(pool_class, "ConstantPool::_pool_holder", "")                                         \
	X(class_name, "Klass::_name", "")                                                       \
	X(symbol_length, "Symbol::_length", "")                                                 \
	X(symbol_text, "Symbol::_body", "")

/* Only some releases have these. */
#define HOTSPOT_OTHER_FIELDS(X)                                                           \
	X(heaps, "CodeCache::_heaps", "")                                                 \
	X(sole_heap, "CodeCache::_heap", "")                                              \
	X(blob_mutable_data, "CodeBlob::_mutable_data", "")                               \
	X(blob_mutable_size, "CodeBlob::_mutable_data_size", "")                          \
	X(blob_relocations_size, "CodeBlob::_relocation_size", "")                        \
	X(nmethod_metadata, "nmethod::_metadata_offset", "")                              \
	X(nmethod_deopt, "nmethod::_deopt_handler_offset", "nmethod::_deoptimize_offset") \
	X(nmethod_deopt_address, "CompiledMethod::_deopt_handler_begin", "")              \
	X(nmethod_handle_deopt, "nmethod::_deopt_mh_handler_offset",                      \
	  "nmethod::_deoptimize_mh_offset")                                               \
	X(nmethod_handle_deopt_address, "CompiledMethod::_deopt_mh_handler_begin", "")    \
	X(nmethod_dependencies, "nmethod::_dependencies_offset", "")                      \
	X(nmethod_immutable_data, "nmethod::_immutable_data", "")                         \
	X(nmethod_immutable_size, "nmethod::_immutable_data_size", "")                    \
	X(pool_file, "ConstantPool::_source_file_name_index", "")                         \
	X(class_file, "InstanceKlass::_source_file_name_index", "")                       \
	X(class_loader, "Klass::_class_loader_data", "InstanceKlass::_class_loader_data") \
	X(loader_bytes, "sizeof::ClassLoaderData", "")                                    \
	X(may_redefine, "JvmtiExport::_can_hotswap_or_post_breakpoint", "")               \
	X(counters, "PerfMemory::_start", "")                                             \
	X(counters_first, "PerfDataPrologue::entry_offset", "")                           \
	X(counters_count, "PerfDataPrologue::num_entries", "")                            \
	X(counter_size, "PerfDataEntry::entry_length", "")                                \
	X(counter_name, "PerfDataEntry::name_offset", "")                                 \
	X(counter_value, "PerfDataEntry::data_offset", "")

struct vm_field {
	uint64_t place; /* an offset; a static's address; or a type's size */
	uint8_t width;  /* 0 if this release lacks it */
};

struct vm_layout {
#define X(member, name, other_name) struct vm_field member;
	HOTSPOT_NEEDED_FIELDS(X)
	HOTSPOT_OTHER_FIELDS(X)
#undef X
};

/* The exported variables that lead to the tables, and say which column is where. */
#define HOTSPOT_TABLE_VARIABLES(X)                             \
	X(FIELDS, "gHotSpotVMStructs")                         \
	X(FIELD_STRIDE, "gHotSpotVMStructEntryArrayStride")    \
	X(FIELD_OWNER, "gHotSpotVMStructEntryTypeNameOffset")  \
	X(FIELD_NAME, "gHotSpotVMStructEntryFieldNameOffset")  \
	X(FIELD_TYPE, "gHotSpotVMStructEntryTypeStringOffset") \
	X(FIELD_OFFSET, "gHotSpotVMStructEntryOffsetOffset")   \
	X(FIELD_ADDRESS, "gHotSpotVMStructEntryAddressOffset") \
	X(TYPES, "gHotSpotVMTypes")                            \
	X(TYPE_STRIDE, "gHotSpotVMTypeEntryArrayStride")       \
	X(TYPE_NAME, "gHotSpotVMTypeEntryTypeNameOffset")      \
	X(TYPE_SIZE, "gHotSpotVMTypeEntrySizeOffset")

enum table_variable {
#define X(id, name) TABLE_##id,
	HOTSPOT_TABLE_VARIABLES(X)
#undef X
	TABLE_VARIABLE_COUNT
};

/* `variables` are their addresses in the process. What is not found has a width of 0. */
void vm_layout_read(const struct memory *memory, const uint64_t variables[TABLE_VARIABLE_COUNT],
		    struct vm_layout *layout);

/* The name of something that stacktap needs and the layout lacks, or NULL. */
const char *vm_layout_lack(const struct vm_layout *layout);

/* The most that is copied of one of the JVM's objects. */
#define MAX_VM_OBJECT_BYTES 512

struct vm_object {
	uint64_t address;
	size_t size;
	uint8_t bytes[MAX_VM_OBJECT_BYTES];
};

/* `type` is a field of `sizeof`. */
bool vm_object_read(const struct memory *memory, uint64_t address, struct vm_field type,
		    struct vm_object *object);

/* These give 0 for what is absent or cannot be read. `object` is 0 for a static. */
uint64_t vm_field_in(const void *bytes, size_t size, struct vm_field field);
uint64_t vm_field_at(const struct memory *memory, uint64_t object, struct vm_field field);

static inline uint64_t vm_field_of(const struct vm_object *object, struct vm_field field)
{
	return vm_field_in(object->bytes, object->size, field);
}

/* A field that is an address in some releases, and in others an offset from `base`. */
static inline uint64_t vm_address_of(const struct vm_object *object, struct vm_field field,
				     uint64_t base)
{
	return vm_field_of(object, field) + (field.width == sizeof(uint64_t) ? 0 : base);
}

/* Copies a C string, cut to fit. It is empty if it cannot be read. */
void vm_string_at(const struct memory *memory, uint64_t address, char *text, size_t size);
