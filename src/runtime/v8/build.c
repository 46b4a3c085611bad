#include "runtime/v8/build.h"

#include <stdio.h>

#include "bpf/arch/arch.h"

#define VERSION_SYMBOL(part) "_ZN2v88internal7Version6" part "_E"
#define BYTECODE_SIZES_SYMBOL "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE"
#define OPERAND_COUNTS_SYMBOL \
	"_ZZN2v88internal29TranslationOpcodeOperandCountENS0_17TranslationOpcodeEE6counts"

/* Each was checked against the real thing, since V8 changes what it does not export as freely as
 * the rest. They are those of Node 18, 20, 22, 24 and 26. */
static const struct {
	int32_t major, minor;
} known_versions[] = { { 10, 2 }, { 11, 3 }, { 12, 4 }, { 13, 6 }, { 14, 6 } };

struct constants {
	const struct image *image;
	bool is_lacking;
};

static bool read_integer(const struct image *image, const struct image_symbol *symbol,
			 int32_t *value)
{
	return image_read(image, symbol->address, value, sizeof(*value));
}

static int32_t integer_named(const struct image *image, const char *name)
{
	struct image_symbol symbol;
	int32_t value;

	return image_find_symbol(image, name, &symbol) && read_integer(image, &symbol, &value)
		       ? value
		       : 0;
}

/* Every constant in use is a small number. */
static int32_t constant(struct constants *constants, const char *name)
{
	char full_name[128];
	struct image_symbol symbol;
	int32_t value;

	snprintf(full_name, sizeof(full_name), "v8dbg_%s", name);
	if (image_find_export(constants->image, full_name, &symbol) &&
	    read_integer(constants->image, &symbol, &value) && value > INT8_MIN &&
	    value < INT16_MAX)
		return value;
	constants->is_lacking = true;
	return 0;
}

/* Names hold a field's C++ type, and so change with the version. */
static void read_function_layout(struct constants *constants, int major, struct v8_layout *layout)
{
	const char *name = "class_SharedFunctionInfo__name_or_scope_info__Tagged_NameOrScopeInfoT_";
	const char *script = "class_SharedFunctionInfo__script__Tagged_HeapObject_";
	int32_t first_variable = constant(constants, "scopeinfo_idx_first_vars");

	if (major <= 11) {
		name = "class_SharedFunctionInfo__name_or_scope_info__Object";
		script = "class_SharedFunctionInfo__script_or_debug_info__HeapObject";
	} else if (major == 12) {
		name = "class_SharedFunctionInfo__name_or_scope_info__Tagged_Object_";
	}
	*layout = (struct v8_layout){
		.shared_type =
			constant(constants, "type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE"),
		.script_type = constant(constants, "type_Script__SCRIPT_TYPE"),
		.scope_type = constant(constants, "type_ScopeInfo__SCOPE_INFO_TYPE"),
		.debug_info_type =
			major <= 11 ? constant(constants, "type_DebugInfo__DEBUG_INFO_TYPE") : 0,
		.function_shared =
			constant(constants, "class_JSFunction__shared__SharedFunctionInfo"),
		.shared_name = constant(constants, name),
		.shared_script = constant(constants, script),
		.shared_number = constant(constants, "class_SharedFunctionInfo__flags__int") +
				 sizeof(uint32_t),
		/* Up to 12 the flags are a small integer, and so in the upper half of their word.
		 */
		.scope_flags = major <= 12 ? 12 : 8,
		.scope_variables = (first_variable + 1) * V8_WORD_BYTES,
		.scope_start = major <= 12 ? 0 : 32,
		.first_static_kind = major <= 13 ? 25 : 26,
	};
}

static void read_code_fields(struct constants *constants, int major, struct v8_code_layout *code)
{
	code->has_streams = major >= 11;
	code->stream_start =
		constant(constants,
			 code->has_streams ? "class_InstructionStream__instruction_start__uintptr_t"
					   : "class_Code__instruction_start__uintptr_t");
	code->code_flags = major == 11 ? 48 : constant(constants, "class_Code__flags__uint32_t");
	code->code_size =
		major == 11 ? 56 : constant(constants, "class_Code__instruction_size__int");
	if (major == 11) {
		code->code_data =
			constant(constants, "class_Code__deoptimization_data__FixedArray");
		code->code_positions =
			constant(constants, "class_Code__source_position_table__ByteArray");
	} else {
		code->code_data = major == 10 ? 16 : 8;
		code->code_positions = code->code_data + V8_WORD_BYTES;
	}
}

static void read_deoptimisation_indexes(struct constants *constants, int major,
					struct v8_code_layout *code)
{
	if (major == 10) {
		code->literals_index = 2;
		code->shared_index = 6;
		code->inlinings_index = 7;
		return;
	}
	code->wraps_shared = major >= 13;
	code->literals_index = constant(constants, "DeoptimizationDataLiteralArrayIndex");
	code->shared_index = constant(
		constants, code->wraps_shared ? "DeoptimizationDataWrappedSharedFunctionInfoIndex"
					      : "DeoptimizationDataSharedFunctionInfoIndex");
	code->inlinings_index = constant(constants, "DeoptimizationDataInliningPositionsIndex");
}

static void read_code_layout(struct constants *constants, int major, struct v8_code_layout *code)
{
	*code = (struct v8_code_layout){
		.code_type = constant(constants, "type_Code__CODE_TYPE"),
		.bytecode_type = constant(constants, "type_BytecodeArray__BYTECODE_ARRAY_TYPE"),
		.interpreter_data_type =
			constant(constants, "type_InterpreterData__INTERPRETER_DATA_TYPE"),
		.baseline_kind = constant(constants, "CodeKindBaseline"),
		.shared_data = 8,
		.bytecode_start = constant(constants, "class_BytecodeArray__data__uintptr_t"),
		.bytecode_positions = major <= 11 ? 32 : 24,
		.wipes_code = major >= 14,
		.position_flag_bits = major <= 13 ? 1 : 2,
		.frame_bytecode = constant(constants, "off_fp_bytecode_array"),
		.frame_bytecode_offset = constant(constants, "off_fp_bytecode_offset"),
		.regexp_marker =
			major >= 11 ? 2 * constant(constants, "frametype_IrregexpFrame") : 0,
		.bytecode_register = constant(constants, "InterpreterBytecodeArrayRegister"),
		.bytecode_offset_register =
			constant(constants, "InterpreterBytecodeOffsetRegister"),
	};
	read_code_fields(constants, major, code);
	read_deoptimisation_indexes(constants, major, code);
	constants->is_lacking |= (uint32_t)code->bytecode_register >= REGISTER_COUNT ||
				 (uint32_t)code->bytecode_offset_register >= REGISTER_COUNT;
}

static void read_tables(const struct image *image, int major, struct v8_build *build)
{
	struct v8_code_layout *code = &build->code;
	struct image_symbol sizes, start;

	if (image_find_symbol(image, BYTECODE_SIZES_SYMBOL, &sizes) &&
	    sizes.size <= sizeof(code->bytecode_sizes) && sizes.size % V8_OPERAND_SCALES == 0 &&
	    image_read(image, sizes.address, code->bytecode_sizes, sizes.size))
		code->bytecode_count = (uint32_t)sizes.size / V8_OPERAND_SCALES;
	/* Before 13 Node does without Maglev, whose tables were different then. */
	if (major >= 13 && image_find_symbol(image, OPERAND_COUNTS_SYMBOL, &sizes) &&
	    sizes.size <= sizeof(code->operand_counts) &&
	    image_read(image, sizes.address, code->operand_counts, sizes.size))
		code->operation_count = (uint32_t)(sizes.size / sizeof(*code->operand_counts));
	if (image_find_symbol(image,
			      major == 10 ? "v8_Default_embedded_blob_code_data_"
					  : "v8_Default_embedded_blob_code_",
			      &start)) {
		build->builtins_start = start.address;
		build->builtins_size =
			(uint32_t)integer_named(image, "v8_Default_embedded_blob_code_size_");
	}
}

static bool is_known(int32_t major, int32_t minor)
{
	for (size_t i = 0; i < ARRAY_SIZE(known_versions); i++) {
		if (known_versions[i].major == major && known_versions[i].minor == minor)
			return true;
	}
	return false;
}

static const char *read_layouts(const struct image *image, int32_t major, int32_t minor,
				struct v8_build *build)
{
	struct constants constants = { .image = image };

	if (!READS_V8)
		return "is not read on this architecture";
	if (!is_known(major, minor))
		return "is not a version that is known";
	if (constant(&constants, "TaggedSize") != V8_WORD_BYTES && !constants.is_lacking)
		return "compresses its pointers";
	read_function_layout(&constants, major, &build->layout);
	read_code_layout(&constants, major, &build->code);
	if (constants.is_lacking)
		return "does not describe its layout";
	read_tables(image, major, build);
	build->prologue = v8_find_prologue(image);
	return NULL;
}

struct v8_build *v8_build_detect(const struct image *image)
{
	if (!image_find_export(image, "v8dbg_SmiTag", NULL) &&
	    !image_find_export(image, VERSION_SYMBOL("major"), NULL))
		return NULL;

	struct v8_build *build = calloc(1, sizeof(*build));
	if (!build)
		return NULL;

	int32_t major = integer_named(image, VERSION_SYMBOL("major"));
	int32_t minor = integer_named(image, VERSION_SYMBOL("minor"));
	snprintf(build->version, sizeof(build->version), "%d.%d.%d", major, minor,
		 integer_named(image, VERSION_SYMBOL("build")));
	build->obstacle = read_layouts(image, major, minor, build);
	return build;
}
