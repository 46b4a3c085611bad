/* Has the kernel name one of its own addresses. Run on request, and attached to nothing. */

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

char LICENSE[] SEC("license") = "Dual BSD/GPL";

__u64 address;
char answer[640]; /* names stop at 512 bytes, and those of modules at 56 */

SEC("raw_tp")
int name_address(void *context)
{
	static const char format[] = "%pS";
	__u64 argument = address;

	return bpf_snprintf(answer, sizeof(answer), format, &argument, sizeof(argument)) < 0;
}
