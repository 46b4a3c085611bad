#include "library.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/stat.h>

#include "unit.h"

void reopen(struct library *library)
{
	cfi_free(library->cfi);
	image_free(library->image);
	assert_ok(image_from_memory(library->bytes, library->size, "library", &library->image));
	library->cfi = cfi_new(library->image);
}

static int open_file(const char *name)
{
	if (strchr(name, '/'))
		return open(name, O_RDONLY | O_CLOEXEC);

	void *handle = dlopen(name, RTLD_LAZY);
	struct link_map *map;
	assert_non_null(handle);
	dlinfo(handle, RTLD_DI_LINKMAP, &map);

	int fd = open(map->l_name, O_RDONLY | O_CLOEXEC);
	dlclose(handle);
	return fd;
}

int open_library(void **state)
{
	struct library *library = calloc(1, sizeof(*library));
	struct stat status;
	GElf_Shdr text;

	AUTO_CLOSE int fd = open_file(*state);
	assert_int_equal(fstat(fd, &status), 0);
	library->size = status.st_size;
	library->bytes = malloc(library->size);
	assert_int_equal(read(fd, library->bytes, library->size), library->size);
	reopen(library);
	assert_non_null(image_section(library->image, ".text", &text));
	library->start = text.sh_addr;
	library->end = text.sh_addr + text.sh_size;
	*state = library;
	return 0;
}

int close_library(void **state)
{
	struct library *library = *state;

	cfi_free(library->cfi);
	image_free(library->image);
	free(library->bytes);
	free(library);
	return 0;
}
