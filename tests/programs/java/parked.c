/* The native method of Parked.java, which calls back into Java. */
#include <jni.h>

static volatile int returns;

static __attribute__((noinline, noclone)) void call_back(JNIEnv *env, jobject scene)
{
	jclass class = (*env)->GetObjectClass(env, scene);

	(*env)->CallVoidMethod(env, scene, (*env)->GetMethodID(env, class, "rest", "()V"));
	returns++;
}

JNIEXPORT void Java_Parked_throughC(JNIEnv *env, jclass class, jobject scene)
{
	(void)class;
	call_back(env, scene);
	returns++;
}
