/* Goes once through a broad part of the C library, in few instructions, to be single-stepped.
 * Build it with -fno-builtin, so that the compiler leaves the work to the library. With
 * -DSHORT it visits only what depends on how a program is linked: tables of jumps, and threads. */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fnmatch.h>
#include <glob.h>
#include <iconv.h>
#include <locale.h>
#include <math.h>
#include <netdb.h>
#include <pthread.h>
#include <regex.h>
#include <search.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#include <wchar.h>
#include <wctype.h>

#define CHECK(condition) ((condition) ? (void)0 : _exit(1))

static char text[256];
static wchar_t wide[64];
volatile double sink;

static void print(void)
{
	snprintf(text, sizeof(text), "%d %s %f", -12, "word", 2.5);
}

static void print_more(void)
{
	char *made;

	snprintf(text, sizeof(text), "%#o %+5ld %-4x %c %p %% %.3ls %hhu %zu", 8, 3L, 255, 'c',
		 text, L"wide", 1, sizeof(text));
	snprintf(text, sizeof(text), "%e %.3g %a %Lf %f", 1e10, 0.001234, 1.5, 3.25L, INFINITY);
	snprintf(text, sizeof(text), "%2$s %1$*3$d", 1, "two", 4);
	CHECK(asprintf(&made, "%llu", 1ULL << 40) > 0);
	free(made);
	CHECK(swprintf(wide, 64, L"%d %s %ls %g", 7, "a", L"b", 0.5) > 0);
}

static void scan(void)
{
	int number, used;
	float real;
	char letter;

	CHECK(sscanf("0x1f 2.5 abc] z", "%i %f %[a-c]] %c%n", &number, &real, text, &letter,
		     &used) == 4);
	CHECK(swscanf(L"17 word", L"%d %ls", &number, wide) == 2);
	sink = strtod("1.2345678901234567e-2", NULL) + strtof("0x1.8p3", NULL) + atof("nan");
	sink = strtol("-777", NULL, 8) + strtoull("zz", NULL, 36) + wcstod(L"6.5", NULL);
}

static int compare(const void *left, const void *right)
{
	return strverscmp(left, right);
}

static void sort_and_search(void)
{
	char words[][8] = { "a10", "a9", "z", "b2", "b02", "m", "c" };
	void *tree = NULL;

	qsort(words, 7, sizeof(*words), compare);
	CHECK(bsearch("m", words, 7, sizeof(*words), compare));
	for (int i = 0; i < 4; i++)
		tsearch(words[i], &tree, compare);
	tdelete(words[1], &tree, compare);
	CHECK(hcreate(4) && hsearch((ENTRY){ words[0], NULL }, ENTER));
	CHECK(strstr("a needle in a haystack", "haystack") && strcasestr("aBc", "bC"));
	memmove(text + 1, text, 40);
}

static void allocate(void)
{
	void *small = calloc(3, 8), *large = malloc(1 << 20), *aligned = aligned_alloc(256, 256);

	free(realloc(small, 3000));
	free(realloc(large, 2 << 20));
	free(aligned);
}

static void match(void)
{
	regex_t pattern;
	regmatch_t groups[2];
	glob_t found;

	CHECK(regcomp(&pattern, "^(a|[0-9])+", REG_EXTENDED) == 0);
	CHECK(regexec(&pattern, "a1", 2, groups, 0) == 0);
	regfree(&pattern);
	CHECK(regcomp(&pattern, "\\(a\\)\\1", 0) == 0);
	CHECK(regexec(&pattern, "aa", 2, groups, 0) == 0);
	CHECK(fnmatch("*[[:digit:]].?", "release-7.3", FNM_PATHNAME) == 0);
	CHECK(glob("/proc/self/fdinfo/[0]", 0, NULL, &found) == 0);
	globfree(&found);
}

static void tell_time(void)
{
	time_t moment = 1000000000;
	struct timespec now;
	struct tm date;

	setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
	CHECK(localtime_r(&moment, &date) && mktime(&date) == moment);
	CHECK(strftime(text, sizeof(text), "%a %b %e %T %Z %z %G-%V %j", &date));
	CHECK(strptime("2001-09-09 01:46", "%Y-%m-%d %H:%M", &date));
	clock_gettime(CLOCK_MONOTONIC, &now);
}

static void convert(const char *to, const char *from, char *input)
{
	iconv_t converter = iconv_open(to, from);
	char *output = text;
	size_t left = strlen(input), room = sizeof(text);

	CHECK(iconv(converter, &input, &left, &output, &room) != (size_t)-1);
	iconv_close(converter);
}

static void convert_text(void)
{
	struct addrinfo *address, numeric = { .ai_flags = AI_NUMERICHOST | AI_NUMERICSERV };

	CHECK(setlocale(LC_ALL, "C.UTF-8"));
	convert("UTF-16LE", "UTF-8", "a\u00e9\u20ac");
	convert("UTF-8", "ISO-8859-2", "a\xb1");
	CHECK(mbstowcs(wide, "a\u00e9\u20ac", 64) == 3 && wcstombs(text, wide, 64) == 6);
	CHECK(iswctype(towupper(wide[1]), wctype("upper")) && wcwidth(wide[2]) == 1);
	CHECK(inet_pton(AF_INET6, "::1", wide) && inet_ntop(AF_INET6, wide, text, sizeof(text)));
	CHECK(getaddrinfo("127.0.0.1", "80", &numeric, &address) == 0);
	freeaddrinfo(address);
	CHECK(sysconf(_SC_PAGESIZE) > 0 && strerror(2) && realpath("/proc/./sys/..", text));
}

static void calculate(void)
{
	sink = sin(1e22) + cos(2) + tan(1) + exp(3) + log(5) + pow(2.5, 3.5) + atan2(1, -2);
	sink = lgamma(2.5) + tgamma(4.5) + erf(1) + j0(3) + cbrt(9) + fmod(9, 2) + fma(2, 3, 4);
	sink = expl(2) + powl(2, 0.5) + logl(3) + floorl(2.5) + sinf(1) + hypot(3, 4) + sinh(1);
}

static void use_files(void)
{
	/* A guest cannot write to /tmp. */
	FILE *file = tmpfile() ?: fopen("/run/libc_tour", "w+");
	char *line = NULL;
	size_t size = 0;

	CHECK(file && fputs("one\ntwo\n", file) >= 0 && fseek(file, 0, SEEK_SET) == 0);
	CHECK(getline(&line, &size, file) == 4 && ungetc(getc(file), file) == 't');
	CHECK(fread(text, 1, 9, file) == 4 && fclose(file) == 0);
	CHECK((file = open_memstream(&line, &size)) && fputc('x', file) && fclose(file) == 0);
}

static void *in_thread(void *argument)
{
	snprintf(text, sizeof(text), "%p", argument);
	return argument;
}

static void on_signal(int number)
{
	sink = sqrt(number);
}

static __attribute__((noinline)) void jump_back(jmp_buf place)
{
	longjmp(place, 1);
}

static void change_control(void)
{
	pthread_t thread;
	sigjmp_buf with_mask;
	jmp_buf place;

	CHECK(pthread_create(&thread, NULL, in_thread, text) == 0);
	CHECK(pthread_join(thread, NULL) == 0);
	signal(SIGUSR1, on_signal);
	raise(SIGUSR1);
	CHECK(sigsetjmp(with_mask, 1) == 0);
	if (!setjmp(place))
		jump_back(place);
	if (fork() == 0)
		_exit(0);
	if (vfork() == 0)
		_exit(0);
	CHECK(wait(NULL) > 0 && wait(NULL) > 0);
}

int main(void)
{
	static void (*const volatile parts[])(void) = {
		print,      change_control,
#ifndef SHORT
		print_more, scan,           sort_and_search, match,
		tell_time,  convert_text,   calculate,       use_files,
#endif
	};

	atexit(allocate);
	for (size_t i = 0; i < sizeof(parts) / sizeof(*parts); i++)
		parts[i]();
	return 0;
}
