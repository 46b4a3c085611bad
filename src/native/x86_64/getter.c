#include "native/getter.h"

#define ENDBR64 "\xf3\x0f\x1e\xfa"
#define LOAD_MEMBER "\x48\x8b\x47"  /* mov disp8(%rdi), %rax */
#define LOAD_ADDRESS "\x48\x8d\x05" /* lea disp32(%rip), %rax */
#define OPCODE_BYTES 3
#define RETURN 0xc3

struct getter getter_decode(const uint8_t code[GETTER_BYTES], uint64_t address)
{
	(void)address;

	int32_t displacement;
	const uint8_t *start =
		code + (memcmp(code, ENDBR64, strlen(ENDBR64)) ? 0 : strlen(ENDBR64));
	const uint8_t *operand = start + OPCODE_BYTES;
	if (!memcmp(start, LOAD_MEMBER, OPCODE_BYTES) && operand[1] == RETURN)
		return (struct getter){ GETTER_MEMBER, (int8_t)*operand };

	const uint8_t *next = operand + sizeof(displacement);
	memcpy(&displacement, operand, sizeof(displacement));
	if (!memcmp(start, LOAD_ADDRESS, OPCODE_BYTES) && *next == RETURN)
		return (struct getter){ GETTER_CONSTANT, (next - code) + displacement };
	return (struct getter){ 0 };
}
