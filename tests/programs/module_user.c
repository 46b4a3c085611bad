/* Has glibc load one of the machine's modules.
 *
 * usage: module_user user|encoding */
#include <iconv.h>
#include <pwd.h>
#include <string.h>

int main(int count, char **arguments)
{
	if (count == 2 && strcmp(arguments[1], "user") == 0)
		return !getpwuid(0);
	return iconv_open("UTF-8", "UTF-16") == (iconv_t)-1;
}
