/* Java and JavaScript frames in every stage after naming. */

#include "shaped.h"

#include "profile/frames.h"

#define JAVA(name, file, number) FRAME(FRAME_JAVA, name, file, .line = (number))
#define SCRIPT(name, file, number) FRAME(FRAME_JAVASCRIPT, name, file, .line = (number))

#define THREAD "java.lang.Thread.run (java/lang/Thread.java:9)"
#define TOMCAT "org.apache.catalina.core.Valve.invoke (org/apache/catalina/core/Valve.java:9)"
#define CART "com.shop.Cart.total (com/shop/Cart.java:7)"
#define MAP "java.util.HashMap.get (java/util/HashMap.java:5)"
#define MAP_HASH "java.util.HashMap.hash (java/util/HashMap.java:6)"
#define TIMERS "listOnTimeout (node:internal/timers:5)"
#define ROUTER "handle (/app/node_modules/express/lib/router.js:3)"
#define APP "serve (file:///app/src/main.mjs:2)"

static const struct frame_module jvm = { "/jdk/lib/server/libjvm.so", "", .roles = MODULE_RUNTIME };

static struct profile *odd_profile(void)
{
	struct profile *profile = new_cpu_profile();

	ADD(profile, 3, JAVA("com.shop.Cart.<init>", "com/shop/Cart.java", 7),
	    JAVA("com.shop.Cart$$Lambda.run", "", 0), JAVA("Page.show", "page.jsp", 4),
	    JAVA("java.lang.Object.wait0", "java/lang/Object.java", 0));
	ADD(profile, 2, SCRIPT("(anonymous)", "node:internal/main", 1),
	    SCRIPT("main", "/usr/bin/tool", 2), SCRIPT("[Symbol.iterator]", "", 0),
	    SCRIPT("get a.b", "file:///app/x.mjs", 3));
	return profile;
}

static void kinds_survive_each_format_that_is_read(void **state)
{
	static const enum format formats[] = { FORMAT_PPROF, FORMAT_JSON, FORMAT_FOLDED,
					       FORMAT_SPEEDSCOPE, FORMAT_TRACE };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		size_t size;
		AUTO_FREE char *bytes = render(odd_profile(), formats[i], false, &size);
		struct profile *profile = parsed_bytes(bytes, size);
		struct profile_frames frames;
		size_t counts[FRAME_KIND_COUNT] = { 0 };

		assert_ok(profile_frames_init(&frames, profile));
		vector_for_each(frame, &frames.all) {
			counts[frame->kind]++;
			assert_string_equal(frame->short_name, frame->name);
			assert_null(strstr(frame->name, "_["));
		}
		assert_int_equal(counts[FRAME_JAVA], 4);
		assert_int_equal(counts[FRAME_JAVASCRIPT], 4);
		assert_int_equal(frames.all.count, 8);
		profile_frames_clear(&frames);
		profile_free(profile);
	}
}

static void folded_states_only_a_kind_that_the_file_does_not_tell(void **state)
{
	static const char expected[] =
		"(anonymous) (node:internal/main:1);main (/usr/bin/tool:2)_[javascript];"
		"[Symbol.iterator]_[javascript];get a.b (file:///app/x.mjs:3) 2\n"
		"com.shop.Cart.<init> (com/shop/Cart.java:7);com.shop.Cart$$Lambda.run_[java];"
		"Page.show (page.jsp:4)_[java];java.lang.Object.wait0 (java/lang/Object.java) 3\n";

	(void)state;
	assert_folded(odd_profile(), expected);
	assert_folded(parsed(expected), expected);
}

static void the_report_names_the_languages_that_ran(void **state)
{
	struct profile *profile = odd_profile();

	(void)state;
	ADD(profile, 1, JAVA("com.shop.Cart.total", "com/shop/Cart.java", 8),
	    NATIVE("JVM_Sleep", &jvm, 1));
	ADD(profile, 1, NATIVE("VMThread::run", &jvm, 2));

	AUTO_FREE char *text = render(profile, FORMAT_TEXT, false, NULL);
	assert_contains(text, "Hottest Java and JavaScript functions");
	assert_contains(text, "  java    com.shop.Cart.<init> (Cart.java:7)\n"
			      "  java    com.shop.Cart$$Lambda.run\n");
	assert_contains(text, "  js      main (/usr/bin/tool:2)\n");
	assert_contains(text, "%  the JVM\n");
	assert_null(strcasestr(text, "python"));
	assert_null(strstr(text, "File \""));
	assert_null(strstr(text, "interpreter"));
}

static void python_is_only_python_and_managed_is_all(void **state)
{
	static const char stacks[] = "main (libc.so.6) 1\n" CART ";[gc];read (libc.so.6) 2\n"
				     "run (a.py:1);call (libjpype.so);" CART ";[gc] 4\n";

	(void)state;
	assert_shaped(shaping_of("frames=python"), stacks,
		      "[no python frames] 3\nrun (a.py:1);[gc] 4\n");
	assert_shaped(shaping_of("frames=managed"), stacks,
		      "[no managed frames] 1\n" CART ";[gc] 2\nrun (a.py:1);" CART ";[gc] 4\n");
	assert_shaped(shaping_of("frames=native"), CART ";read (libc.so.6) 2\n",
		      "read (libc.so.6) 2\n");
}

static void assert_own(const char *options, const char *before, const char *after)
{
	struct shaping *shaping = shaping_of(options);

	assert_ok(shaping_set(shaping, "frames", "own"));
	assert_shaped(shaping, before, after);
}

static void classes_are_own_unless_of_the_jdk_or_a_library(void **state)
{
	static const char served[] = THREAD ";" TOMCAT ";" CART ";" MAP ";" MAP_HASH " 1\n";
	static const char unlisted[] = CART ";org.rare.Pool.get (org/rare/Pool.java:1);"
					    "org.rare.Pool.grow (org/rare/Pool.java:2) 1\n";

	(void)state;
	assert_own("", served, CART ";" MAP " 1\n");
	assert_own("", THREAD ";" TOMCAT ";" MAP " 1\n", "[in org.apache.catalina] 1\n");
	assert_own("", THREAD ";" MAP " 1\n", "[in java.util] 1\n");
	assert_own("", CART ";com.shop.Cart$$Lambda.apply_[java];" MAP " 1\n", CART ";" MAP " 1\n");
	assert_own("", unlisted, unlisted);
	assert_own("own=com.shop", unlisted, CART ";org.rare.Pool.get (org/rare/Pool.java:1) 1\n");
	assert_own("own=com.shop.Cart own=util own=core", served, CART ";" MAP " 1\n");
	assert_own("own=com.sho", served, "[in com.shop] 1\n");
	assert_own("own=org.apache.catalina", served, TOMCAT ";" CART " 1\n");
}

static void scripts_are_own_unless_of_node_or_a_package(void **state)
{
	static const char served[] = TIMERS ";" ROUTER ";" APP ";end (node:_http_outgoing:4);"
					    "write (node:net:8) 1\n";

	(void)state;
	assert_own("", served, APP ";end (node:_http_outgoing:4) 1\n");
	assert_own("own=/app", served, APP ";end (node:_http_outgoing:4) 1\n");
	assert_own("own=express", TIMERS ";" ROUTER " 1\n", ROUTER " 1\n");
	assert_own("", TIMERS ";" ROUTER " 1\n", "[in express] 1\n");
	assert_own("", TIMERS " 1\n", "[in node:timers] 1\n");
	assert_own("", "end (node:_http_outgoing:4) 1\n", "[in node:http] 1\n");
	assert_own("", "f (/a/node_modules/b/node_modules/@babel/core/x.js:1) 1\n",
		   "[in @babel/core] 1\n");
	assert_own("", "f (/a/node_modules/socket.io-client/x.js:1) 1\n",
		   "[in socket.io-client] 1\n");
}

static void an_operator_of_v8_is_the_work_of_its_line(void **state)
{
	(void)state;
	assert_own("", APP ";Builtins_LoadIC (libnode.so.137) 1\n", APP " 1\n");
	assert_own("", APP ";Builtins_MapPrototypeSet (node);Builtins_RecordWrite (node) 1\n",
		   APP ";Builtins_MapPrototypeSet (node) 1\n");
}

static void the_jvm_works_for_the_line_above_it(void **state)
{
	(void)state;
	assert_own("", CART ";vtable chunks ([generated]) 1\n", CART " 1\n");
	assert_own("", CART ";InterpreterRuntime::_new (libjvm.so);malloc (libc.so.6) 1\n",
		   CART " 1\n");
	assert_own("", CART ";resolve (libjvm.so);call_stub ([generated]);" MAP " 1\n",
		   CART ";" MAP " 1\n");
	assert_own("", CART ";Java_sum (libshop.so);deflate (libz.so) 1\n",
		   CART ";Java_sum (libshop.so) 1\n");
}

static void a_thread_of_a_stripped_runtime_keeps_its_frames(void **state)
{
	static const char collector[] = "libjvm.so+0x10;libjvm.so+0x20;libjvm.so+0x30 1\n";

	(void)state;
	assert_shaped(shaping_of("frames=mixed"), collector, collector);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(kinds_survive_each_format_that_is_read),
		cmocka_unit_test(folded_states_only_a_kind_that_the_file_does_not_tell),
		cmocka_unit_test(the_report_names_the_languages_that_ran),
		cmocka_unit_test(python_is_only_python_and_managed_is_all),
		cmocka_unit_test(classes_are_own_unless_of_the_jdk_or_a_library),
		cmocka_unit_test(scripts_are_own_unless_of_node_or_a_package),
		cmocka_unit_test(an_operator_of_v8_is_the_work_of_its_line),
		cmocka_unit_test(the_jvm_works_for_the_line_above_it),
		cmocka_unit_test(a_thread_of_a_stripped_runtime_keeps_its_frames),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
