#include "python/tasks/task_pose.h"

bool task_pose_read(struct object_reader *reader, const struct task_libraries *libraries,
		    size_t max_depth, struct task_pose *pose)
{
	if (pose->kind == TASK_GREENLET) {
		pose->members.coroutine = pose->address;
		return greenlet_read(reader, libraries->greenlets, pose->address, max_depth,
				     &pose->chain);
	}
	pose->members = task_members_of(reader, libraries->asyncio, pose->address, pose->kind);

	struct await_start start = { pose->address, pose->members.coroutine, pose->members.awaited,
				     max_depth };
	return await_chain_read(reader, &start, &pose->chain);
}

bool task_pose_equals(const struct task_pose *left, const struct task_pose *right)
{
	return left->members.awaited == right->members.awaited &&
	       left->members.coroutine == right->members.coroutine &&
	       await_chain_equals(&left->chain, &right->chain);
}

enum await_state task_pose_state(struct object_reader *reader,
				 const struct task_libraries *libraries,
				 const struct task_pose *pose)
{
	return task_await_state(reader, libraries->asyncio, pose->address, pose->kind,
				pose->members, pose->chain.state);
}

char *task_pose_name(struct object_reader *reader, const struct task_libraries *libraries,
		     const struct task_pose *pose)
{
	return pose->kind == TASK_GREENLET
		       ? greenlet_name_of(reader, libraries->greenlets, pose->address)
		       : task_name_of(reader, libraries->asyncio, pose->address, pose->kind);
}
