#include "unit.h"

#include <stdio.h>

#include "collect/request_names.h"
#include "collect/variable_labels.h"

static void names_are_spelled(void **state)
{
	static const struct {
		const char *parts[PY_MAX_PARTS];
		const char *name;
	} cases[] = {
		{ { "/items/42", "GET" }, "GET /items/{id}" },
		{ { "/api/v2/a7/", "PUT" }, "PUT /api/v2/{id}/" },
		{ { "/to/ann@example.org/inbox", "GET" }, "GET /to/{id}/inbox" },
		{ { "/deadbeef/faced", "GET" }, "GET /{id}/faced" },
		{ { "/reset/qWertyuiopasdfghjklzx", "GET" }, "GET /reset/{id}" },
		{ { "/a-long-and-harmless-page-name", "GET" },
		  "GET /a-long-and-harmless-page-name" },
		{ { "/search?q=secret", "GET" }, "GET /search" },
		{ { "/cart;session=secret/x", "GET" }, "GET /cart" },
		{ { "", "GET" }, "GET /" },
		{ { "/chat" }, "/chat" },
		{ { "/", "SECRET" }, "[other] /" },
		{ { "/find&token=secret", "GET" }, "GET /{id}" },
		{ { "/t/7/x", "GET", "/x", "/t/7" }, "GET /t/{id}/x" },
		{ { "/shopping", "GET", NULL, "/shop" }, "GET /shop/shopping" },
		{ { "/a/1", "GET", "^a/(?P<n>\\d+)$", "" }, "GET /a/(?P<n>\\d+)" },
		{ { "/", "GET", "" }, "GET /" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char name[MAX_REQUEST_NAME_BYTES];

		request_name_spell(cases[i].parts, NULL, 0, name);
		assert_string_equal(name, cases[i].name);
	}
}

struct fixture {
	struct label_rules *rules;
	struct variable_labels labels;
	struct label_sets sets;
	uint8_t own_rule;
	uint8_t http_rule;
};

static int set_up(void **state)
{
	struct fixture *fixture = *state = calloc(1, sizeof(*fixture));

	assert_null(label_rules_add_requests(&fixture->rules));
	assert_null(variable_labels_add_rule(&fixture->rules, "own=f:x"));
	fixture->labels.rules = fixture->rules;
	while (!label_rules_at(fixture->rules, fixture->own_rule)->expression)
		fixture->own_rule++;
	while (label_rules_at(fixture->rules, fixture->http_rule)->form != REQUEST_HTTP)
		fixture->http_rule++;
	return 0;
}

static int tear_down(void **state)
{
	struct fixture *fixture = *state;

	variable_labels_clear(&fixture->labels);
	label_sets_clear(&fixture->sets);
	label_rules_free(fixture->rules);
	free(fixture);
	return 0;
}

/* `parts` end with NULL. */
static const char *label_of(struct fixture *fixture, uint8_t rule, uint64_t space,
			    const char *const *parts)
{
	struct py_value values[PY_MAX_PARTS];
	label_set_id set = 0;
	size_t count = 0;

	for (; parts[count]; count++) {
		values[count] = (struct py_value){ rule, (uint8_t)count,
						   .text.size = (uint32_t)strlen(parts[count]) };
		memcpy(values[count].contents, parts[count], values[count].text.size);
	}
	variable_labels_add(&fixture->labels, space, values, count, &fixture->sets, &set);

	const struct label *label = label_sets_get(&fixture->sets, set, &count);
	assert_int_equal(count, 1);
	return label->text;
}

static const char *route_of(struct fixture *fixture, uint64_t space, const char *path,
			    const char *template)
{
	return label_of(fixture, fixture->http_rule, space,
			(const char *[]){ path, "GET", template, NULL });
}

static void a_request_that_is_not_routed_yet_gets_no_other_routes_template(void **state)
{
	route_of(*state, 1, "/api/s3", "/api/s3");
	assert_string_equal(route_of(*state, 1, "/api/ec2", NULL), "GET /api/{id}");
	route_of(*state, 1, "/users/ann", "/users/{id}");
	assert_string_equal(route_of(*state, 1, "/users/me", NULL), "GET /users/*");
}

static void a_template_shows_where_the_ids_of_its_process_are(void **state)
{
	route_of(*state, 1, "/users/ann/posts/first", "users/<name>/posts/<title>");
	assert_string_equal(route_of(*state, 1, "/users/bob/posts/last", NULL),
			    "GET /users/*/posts/*");
	assert_string_equal(route_of(*state, 1, "/users/bob/likes", NULL), "GET /users/*/likes");
	assert_string_equal(route_of(*state, 2, "/users/all", NULL), "GET /users/all");
}

static void values_are_bounded(void **state)
{
	struct fixture *fixture = *state;

	for (int number = 0; number < 2 * MAX_LABEL_VALUES; number++) {
		char text[] = { '/', (char)('g' + number % 20), (char)('g' + number / 20 % 20),
				(char)('g' + number / 400), '\0' };

		assert_string_equal(
			label_of(fixture, fixture->own_rule, 1, (const char *[]){ text, NULL }),
			number < MAX_LABEL_VALUES ? text : "[other]");
		assert_int_equal(equals(route_of(fixture, 1, text, NULL), "[other]"),
				 number >= MAX_REQUEST_PATHS);
	}
	assert_string_equal(route_of(fixture, 1, "/ggg", NULL), "GET /ggg");
	assert_string_equal(route_of(fixture, 1, "/late/1", "/late/{n}"), "GET /late/{n}");
	route_of(fixture, 1, "/last", "/last");
	assert_string_equal(route_of(fixture, 1, "/last", NULL), "GET /last");
}

static void a_bad_expression_is_refused_with_its_column(void **state)
{
	static const struct {
		const char *text;
		int column;
	} cases[] = {
		{ "", 1 },
		{ "1a=f:x", 1 },
		{ "a", 2 },
		{ "a-b=f:x", 2 },
		{ "a=:x", 3 },
		{ "a=f", 4 },
		{ "a=f:", 5 },
		{ "a=f:x.", 7 },
		{ "a=f:x()", 6 },
		{ "a=f:x[]", 7 },
		{ "a=f:x[k", 8 },
		{ "a=f:x['k]", 10 },
		{ "a=f:x['k'", 10 },
		{ "a=f:x[-1]", 7 },
		{ "a=f:x[256]", 7 },
		{ "a=f:x[é]", 7 },
		{ "a=f:x.a.b.c.d.e.f.g.h", 20 },
		{ "a=f:x[b'k']", 8 },
		{ "a=f:x[ 'k' ]", 7 },
		{ "a=f:x[0:3]", 8 },
		{ "a=C.:x", 5 },
		{ "pid=f:x", 1 },
		{ "service=f:x", 1 },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct label_rules *rules = NULL;
		struct error *error = variable_labels_add_rule(&rules, cases[i].text);

		assert_non_null(error);
		assert_int_equal(
			strtol(strstr(error->cause, "column ") + strlen("column "), NULL, 10),
			cases[i].column);
		assert_null(rules);
		error_free(error);
	}
}

static void a_common_slip_has_a_cure_of_its_own(void **state)
{
	static const char *const cases[][2] = {
		{ "a=f:x.get('k')", "no code is run" }, { "a = f:x", "spaces" },
		{ "a=app.py:f:x", "without its file" }, { "a=shop/app.py:f:x", "without its file" },
		{ "a=f:x,b=f:y", "once for each" },     { "a-b=f:x", "underscores" },
		{ "f:x", "NAME=FUNCTION:VARIABLE" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct label_rules *rules = NULL;
		struct error *error = variable_labels_add_rule(&rules, cases[i][0]);

		assert_non_null(strstr(error->cure, cases[i][1]));
		error_free(error);
	}
}

/* Rules and names are not checked as they are added. */
static void the_plan_has_room_for_the_most_expressions(void **state)
{
	struct label_rules *rules = NULL;
	char text[128];

	(void)state;
	assert_null(label_rules_add_requests(&rules));
	for (int i = 0; i <= MAX_LABEL_EXPRESSIONS; i++) {
		snprintf(text, sizeof(text), "k%d=f:a%d.b%d.c%d.d%d.e%d.f%d.g%d.h%d",
			 i % (PY_MAX_LABELS - 1), i, i, i, i, i, i, i, i);

		struct error *error = label_rules_add(&rules, text);
		assert_int_equal(error != NULL, i == MAX_LABEL_EXPRESSIONS);
		error_free(error);
	}
	assert_in_range(label_rules_plan(rules)->rule_count, MAX_LABEL_EXPRESSIONS,
			PY_MAX_RULES - 1);
	assert_int_equal(label_rules_plan(rules)->names[PY_MAX_NAMES - 1], 0);
	label_rules_free(rules);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_are_spelled),
		cmocka_unit_test_setup_teardown(
			a_request_that_is_not_routed_yet_gets_no_other_routes_template, set_up,
			tear_down),
		cmocka_unit_test_setup_teardown(a_template_shows_where_the_ids_of_its_process_are,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(values_are_bounded, set_up, tear_down),
		cmocka_unit_test(a_bad_expression_is_refused_with_its_column),
		cmocka_unit_test(a_common_slip_has_a_cure_of_its_own),
		cmocka_unit_test(the_plan_has_room_for_the_most_expressions),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
