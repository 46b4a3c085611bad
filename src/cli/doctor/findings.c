#include "cli/doctor/findings.h"

#include <stdarg.h>

#include "base/text.h"

#define VERDICT_WIDTH 6
#define SUBJECT_WIDTH 16

void findings_add(struct findings *findings, enum verdict verdict, const char *subject,
		  const char *cure, const char *format, ...)
{
	static const char *const words[] = { "ok", "note", "warn", "FAIL" };
	AUTO_FREE char *finding = NULL;
	va_list arguments;

	va_start(arguments, format);
	if (vasprintf(&finding, format, arguments) < 0)
		finding = NULL;
	va_end(arguments);

	findings->counts[verdict]++;
	printf("%-*s%-*s", VERDICT_WIDTH, words[verdict], SUBJECT_WIDTH, subject);
	text_print(stdout, finding ?: "out of memory");
	if (cure) {
		printf("\n%*s", VERDICT_WIDTH + SUBJECT_WIDTH, "cure: ");
		text_print(stdout, cure);
	}
	putchar('\n');
	/* The next check may take a while, or warn on the other stream. */
	fflush(stdout);
}

bool findings_check(struct findings *findings, enum verdict verdict, const char *subject,
		    struct error *error, const char *if_well)
{
	if (!error) {
		findings_add(findings, VERDICT_OK, subject, NULL, "%s", if_well);
		return true;
	}
	findings_add(findings, verdict, subject,
		     error->cure ?: "run again with --verbose, and report what it prints", "%s",
		     error->cause);
	error_free(error);
	return false;
}
