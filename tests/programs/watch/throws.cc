// An extension that throws exceptions of many shapes, and catches all but the last.
#include <new>
#include <stdexcept>
#include <string>

namespace shop {

struct Refused : std::runtime_error {
	using std::runtime_error::runtime_error;
};

struct Tagged {
	virtual ~Tagged() = default;
	const char *tag = "not the message";
};

struct Mixed : Tagged, std::out_of_range {
	Mixed() : std::out_of_range("second base") {}
};

struct Own : virtual std::exception {
	const char *place = "not the message";
	std::string text = "a message of its own, on the heap";
	const char *what() const noexcept override { return text.c_str(); }
};

template <typename Thrown> __attribute__((noinline)) void attempt(Thrown thrown)
{
	try {
		throw thrown;
	} catch (...) {
	}
}

__attribute__((noinline)) void check(int price)
{
	if (price < 0)
		throw std::invalid_argument("negative price\n\033[2J");
}

} // namespace shop

extern "C" void throw_all()
{
	shop::attempt(shop::Refused("out of stock"));
	shop::attempt(shop::Mixed());
	shop::attempt(shop::Own());
	shop::attempt(std::bad_alloc());
	shop::attempt(shop::Tagged());
	shop::attempt(42);
}

extern "C" int sell(int price)
{
	shop::check(price);
	return price;
}
