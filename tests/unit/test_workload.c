#include "process/workload.h"
#include "unit.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define UID "0f1e2d3c-4b5a-6978-8796-a5b4c3d2e1f0"
#define SLICE_UID "0f1e2d3c_4b5a_6978_8796_a5b4c3d2e1f0"
#define STATIC_UID "00112233445566778899aabbccddeeff"
#define POD_SLICE "kubepods-burstable-pod" SLICE_UID ".slice"
#define USER "/user.slice/user-1000.slice/user@1000.service"

static const struct {
	const char *path, *container, *pod, *unit;
} cases[] = {
	{ "/", "", "", "" },
	{ "/system.slice", "", "", "" },
	{ "/system.slice/nginx.service", "", "", "nginx.service" },
	{ "/system.slice/systemd-udevd.service/udev", "", "", "systemd-udevd.service" },
	{ "/system.slice/_cpu.service", "", "", "cpu.service" },
	{ "/system.slice/podman.service", "", "", "podman.service" },
	{ USER "/app.slice/job.service", "", "", "job.service" },
	{ "/docker/" ID, ID, "", "" },
	{ "/docker/" ID "/system.slice/cron.service", ID, "", "cron.service" },
	{ "/system.slice/docker-" ID ".scope", ID, "", "" },
	{ "/default/" ID, ID, "", "" },
	{ "/libpod_parent/libpod-" ID, ID, "", "" },
	{ USER "/user.slice/libpod-" ID ".scope/container", ID, "", "" },
	{ "/system.slice/web.service/libpod-payload-" ID, ID, "", "web.service" },
	{ "/machine.slice/libpod-conmon-" ID ".scope", "", "", "libpod-conmon-" ID ".scope" },
	{ "/kubepods/besteffort/pod" UID "/" ID, ID, UID, "" },
	{ "/kubepods/pod" UID "/crio-" ID, ID, UID, "" },
	{ "/kubepods/burstable/pod" STATIC_UID "/" ID, ID, STATIC_UID, "" },
	{ "/kubepods.slice/kubepods-burstable.slice/" POD_SLICE "/cri-containerd-" ID ".scope", ID,
	  UID, "" },
	{ "/kubepods.slice/kubepods-pod" SLICE_UID ".slice/crio-" ID ".scope", ID, UID, "" },
	{ "/system.slice/containerd.service/" POD_SLICE ":cri-containerd:" ID, ID, UID, "" },
	{ "/../../" POD_SLICE "/docker-" ID ".scope", ID, UID, "" },
	{ "/docker/" ID "0", "", "", "" },
	{ "/docker/0123456789ab", "", "", "" },
	{ "/pod" UID "x", "", "", "" },
};

static void paths_give_labels(void **state)
{
	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct workload workload = { 0 };

		workload_from_path(&workload, cases[i].path);
		assert_string_equal(workload.container, cases[i].container);
		assert_string_equal(workload.pod, cases[i].pod);
		assert_string_equal(workload.unit, cases[i].unit);
	}
}

static void names_from_bpf_come_innermost_first(void **state)
{
	static const char text[] = "inner.service\0outer.service\0" ID "\0docker\0";
	struct cgroup_names names = { .size = sizeof(text) };
	struct workload workload = { 0 };

	(void)state;
	memcpy(names.text, text, sizeof(text));
	workload_from_names(&workload, &names);
	assert_string_equal(workload.container, ID);
	assert_string_equal(workload.unit, "inner.service");
}

static void a_path_shows_a_users_manager_as_the_owner(void **state)
{
	struct workload of_user = { 0 };
	struct workload of_root = { 0 };

	(void)state;
	workload_from_path(&of_user, USER "/user@0.service/libpod-" ID ".scope");
	assert_int_equal(of_user.outermost.owner, 1000);
	assert_int_equal(of_user.outermost.engine, ENGINE_PODMAN);
	workload_from_path(&of_root, "/docker/" ID USER);
	assert_int_equal(of_root.outermost.owner, 0);
	assert_int_equal(of_root.outermost.engine, ENGINE_DOCKER);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(paths_give_labels),
		cmocka_unit_test(names_from_bpf_come_innermost_first),
		cmocka_unit_test(a_path_shows_a_users_manager_as_the_owner),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
