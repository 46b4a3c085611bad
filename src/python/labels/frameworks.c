#include "python/labels/frameworks.h"

static const struct request_holder name = { REQUEST_NAME, { "" } };

static const struct request_holder django_request = {
	REQUEST_HTTP, { ".path_info", ".method", ".resolver_match.route", ".META[SCRIPT_NAME]" }
};

/* Flask leaves its request in the environment. */
static const struct request_holder wsgi_environ = {
	REQUEST_WSGI,
	{ "[PATH_INFO]", "[REQUEST_METHOD]", "[werkzeug.request].url_rule.rule", "[SCRIPT_NAME]" }
};

/* FastAPI leaves its route in the scope. */
static const struct request_holder asgi_scope = {
	REQUEST_HTTP, { "[path]", "[method]", "[route].path", "[root_path]" }
};

static const struct request_holder starlette_scope = {
	REQUEST_HTTP, { "[path]", "[method]", "self.path", "[root_path]" }
};

const struct framework_row request_rows[] = {
	/* What a test asks of an application is the test's. */
	{ "pytest_runtest_protocol", "item._nodeid", &name },

	{ "get_response", "request", &django_request },
	{ "get_response_async", "request", &django_request },
	{ "process_request", "request", &django_request },
	{ "ASGIHandler.handle", "request", &django_request },
	{ "WSGIHandler.__call__", "request", &django_request },
	{ "wsgi_app", "environ", &wsgi_environ }, /* Flask */
	{ "Route.handle", "scope", &starlette_scope },

	/* Any application or middleware that names its argument as the standards do. */
	{ "__call__", "environ", &wsgi_environ },
	{ "application", "environ", &wsgi_environ },
	{ "app", "environ", &wsgi_environ },
	{ "__call__", "scope", &asgi_scope },
	{ "application", "scope", &asgi_scope },
	{ "app", "scope", &asgi_scope },

	{ "handle_request", "environ", &wsgi_environ },       /* gunicorn */
	{ "run_application", "self.environ", &wsgi_environ }, /* gevent */
	{ "execute", "environ", &wsgi_environ },              /* Werkzeug, waitress */
	{ "BaseHandler.run", "self.environ",
	  &wsgi_environ },                         /* wsgiref, and so Django's runserver */
	{ "run_asgi", "self.scope", &asgi_scope }, /* uvicorn */

	/* A task that a request runs eagerly is the request's. */
	{ "trace_task", "task.name", &name }, /* Celery */
	{ 0 },
};

const struct framework_row link_rows[] = {
	/* The frames of a pool's threads: concurrent.futures, and anyio. */
	{ "_WorkItem.run", "self.future._done_callbacks[0]", 0 },
	{ "WorkerThread.run", "item[3]", 0 },

	/* The callbacks of futures. */
	{ "_chain_future.<locals>._call_set_state", "destination", 0 },
	{ "_release_waiter", "waiter", 0 },
	{ "TaskGroup._on_task_done", "self." GROUP_FUTURE, 0 },
	{ 0 },
};

const struct framework_row relay_rows[] = {
	{ "gather.<locals>._done_callback", "outer", 0 },
	{ "_gather.<locals>._done_callback", "outer", 0 }, /* 3.9 */
	{ "shield.<locals>._inner_done_callback", "outer", 0 },
	{ "_wait.<locals>._on_completion", "waiter", 0 },
	{ "TaskGroup._spawn.<locals>.task_done", "self." GROUP_FUTURE, 0 }, /* anyio's */
	{ 0 },
};
