// Throws twice. The other uses of the runtime resemble a throw, and are none.
#include <exception>
#include <stdexcept>
#include <sys/resource.h>

int main()
{
	struct rlimit none = {};

	setrlimit(RLIMIT_CORE, &none);
	try {
		std::rethrow_exception(std::make_exception_ptr(std::runtime_error("made")));
	} catch (...) {
	}
	try {
		try {
			throw std::runtime_error("thrown");
		} catch (...) {
			throw;
		}
	} catch (...) {
	}
	throw std::runtime_error("uncaught");
}
