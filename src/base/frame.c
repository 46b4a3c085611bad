#include "base/frame.h"

const char *frame_kind_name(enum frame_kind kind)
{
	static const char *const names[] = {
		[FRAME_PYTHON] = "python", [FRAME_NATIVE] = "native",
		[FRAME_KERNEL] = "kernel", [FRAME_MARKER] = "marker",
		[FRAME_JAVA] = "java",     [FRAME_JAVASCRIPT] = "javascript",
	};

	return names[kind];
}

const char *frame_kind_label(enum frame_kind kind)
{
	return kind == FRAME_JAVASCRIPT ? "js" : frame_kind_name(kind);
}

const char *managed_kinds_title(kind_set kinds)
{
	bool has_python = kinds & 1U << FRAME_PYTHON;
	bool has_java = kinds & 1U << FRAME_JAVA;

	if (!(kinds & 1U << FRAME_JAVASCRIPT))
		return !has_java ? "Python" : has_python ? "Python and Java" : "Java";
	if (has_java)
		return has_python ? "Python, Java and JavaScript" : "Java and JavaScript";
	return has_python ? "Python and JavaScript" : "JavaScript";
}

enum frame_kind kind_of_source_file(const char *file)
{
	static const struct {
		const char *extension;
		enum frame_kind kind;
	} known[] = {
		{ ".py", FRAME_PYTHON },      { ".java", FRAME_JAVA },
		{ ".kt", FRAME_JAVA },        { ".scala", FRAME_JAVA },
		{ ".groovy", FRAME_JAVA },    { ".clj", FRAME_JAVA },
		{ ".js", FRAME_JAVASCRIPT },  { ".mjs", FRAME_JAVASCRIPT },
		{ ".cjs", FRAME_JAVASCRIPT }, { ".ts", FRAME_JAVASCRIPT },
	};
	const char *extension = strrchr(file, '.');

	for (size_t i = 0; extension && i < ARRAY_SIZE(known); i++) {
		if (equals(extension, known[i].extension))
			return known[i].kind;
	}
	return starts_with(file, NODE_MODULE_PREFIX) ? FRAME_JAVASCRIPT : FRAME_NATIVE;
}
