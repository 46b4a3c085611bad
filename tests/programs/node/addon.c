/* An add-on without frame pointers: relay() calls its argument back, and crash() does as it says.
 */

#include <node_api.h>
#include <stddef.h>

__attribute__((noinline)) static napi_value call_back(napi_env env, napi_value function)
{
	napi_value receiver, result = NULL;

	napi_get_undefined(env, &receiver);
	napi_call_function(env, receiver, function, 0, NULL, &result);
	return result;
}

static napi_value relay(napi_env env, napi_callback_info info)
{
	size_t count = 1;
	napi_value function;

	napi_get_cb_info(env, info, &count, &function, NULL, NULL);
	return call_back(env, function);
}

static napi_value crash(napi_env env, napi_callback_info info)
{
	(void)env, (void)info;
	__builtin_trap();
}

NAPI_MODULE_INIT()
{
	napi_property_descriptor functions[] = { { .utf8name = "relay", .method = relay },
						 { .utf8name = "crash", .method = crash } };

	napi_define_properties(env, exports, 2, functions);
	return exports;
}
