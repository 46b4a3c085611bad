#include "export/request_query.h"

#include "profile/query.h"

struct error *request_read_query(const struct request *request, const char *const *own_keys,
				 struct query *query)
{
	const char *grouping = request_parameter(request, "group-by");
	const char *condition;

	for (size_t i = 0; (condition = request_condition(request, i)); i++)
		TRY(query_add_condition(query, condition));
	if (grouping)
		TRY(query_set_grouping(query, grouping));
	return query_check_recorded(query, own_keys);
}
