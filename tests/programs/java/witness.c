/* A JVMTI agent that signals the JVM's main thread at random moments. In the handler it asks the
 * JVM for the thread's Java frames, and then writes them to the descriptor WITNESS_FD: a line for
 * each signal, with CLASS METHOD LINE for each frame from the innermost, all parted by tabs. A line
 * is empty if the JVM could not tell. It prints "ready", and starts once it has read a line. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <jvmti.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define WITNESS_SIGNAL (SIGRTMIN + 5)
#define MAX_FRAMES 2048

/* No header declares AsyncGetCallTrace. */
struct call {
	jint index;
	jmethodID method;
};

struct trace {
	JNIEnv *env;
	jint count;
	struct call *calls;
};

static void (*get_trace)(struct trace *trace, jint depth, void *context);
static struct call calls[MAX_FRAMES];
static struct trace trace = { .calls = calls };
static sem_t answered;
static pthread_t main_thread;
static pthread_mutex_t alive = PTHREAD_MUTEX_INITIALIZER;

static void on_signal(int number, siginfo_t *info, void *context)
{
	int saved = errno;

	(void)number, (void)info;
	get_trace(&trace, MAX_FRAMES, context);
	sem_post(&answered);
	errno = saved;
}

/* The rule of Java's own stack traces. */
static int line_of(jvmtiEnv *jvmti, const struct call *call)
{
	jvmtiLineNumberEntry *rows, best = { 0 };
	jlocation index = call->index < 0 ? 0 : call->index;
	jint count;

	if ((*jvmti)->GetLineNumberTable(jvmti, call->method, &count, &rows))
		return 0;
	for (jint i = 0; i < count; i++) {
		if (rows[i].start_location <= index &&
		    rows[i].start_location >= best.start_location)
			best = rows[i];
		if (rows[i].start_location == index)
			break;
	}
	(*jvmti)->Deallocate(jvmti, (unsigned char *)rows);
	return best.line_number;
}

static void write_call(jvmtiEnv *jvmti, JNIEnv *env, FILE *out, const struct call *call)
{
	char *class_name = NULL, *name = NULL;
	jclass class = NULL;

	if (call->method && !(*jvmti)->GetMethodDeclaringClass(jvmti, call->method, &class)) {
		(*jvmti)->GetClassSignature(jvmti, class, &class_name, NULL);
		(*jvmti)->GetMethodName(jvmti, call->method, &name, NULL, NULL);
	}
	fprintf(out, "%s\t%s\t%d\t", class_name ?: "?", name ?: "?",
		name ? line_of(jvmti, call) : 0);
	(*jvmti)->Deallocate(jvmti, (unsigned char *)class_name);
	(*jvmti)->Deallocate(jvmti, (unsigned char *)name);
	(*env)->DeleteLocalRef(env, class);
}

static void keep_asking(jvmtiEnv *jvmti, JNIEnv *env, void *out)
{
	for (;;) {
		usleep(500 + random() % 2000);
		pthread_mutex_lock(&alive);
		pthread_kill(main_thread, WITNESS_SIGNAL);
		while (sem_wait(&answered))
			continue;
		for (jint i = 0; i < trace.count; i++)
			write_call(jvmti, env, out, &calls[i]);
		fputc('\n', out);
		fflush(out);
		pthread_mutex_unlock(&alive);
	}
}

/* The JVM names only the methods that an agent has asked for before. */
static void on_class(jvmtiEnv *jvmti, JNIEnv *env, jthread thread, jclass class)
{
	jmethodID *methods;
	jint count;

	(void)env, (void)thread;
	if (!(*jvmti)->GetClassMethods(jvmti, class, &count, &methods))
		(*jvmti)->Deallocate(jvmti, (unsigned char *)methods);
}

/* It walks no stack unless an agent listens for this. */
static void on_load(jvmtiEnv *jvmti, JNIEnv *env, jthread thread, jclass class)
{
	(void)jvmti, (void)env, (void)thread, (void)class;
}

static void on_start(jvmtiEnv *jvmti, JNIEnv *env, jthread thread)
{
	struct sigaction action = { .sa_sigaction = on_signal,
				    .sa_flags = SA_SIGINFO | SA_RESTART };
	jclass thread_class = (*env)->FindClass(env, "java/lang/Thread");
	jobject asker = (*env)->NewObject(env, thread_class,
					  (*env)->GetMethodID(env, thread_class, "<init>", "()V"));
	jclass *classes;
	jint count;

	(*jvmti)->GetLoadedClasses(jvmti, &count, &classes);
	for (jint i = 0; i < count; i++)
		on_class(jvmti, env, thread, classes[i]);
	trace.env = env;
	main_thread = pthread_self();
	sigaction(WITNESS_SIGNAL, &action, NULL);
	puts("ready");
	fflush(stdout);
	getchar();
	(*jvmti)->RunAgentThread(jvmti, asker, keep_asking,
				 fdopen((int)strtol(getenv("WITNESS_FD") ?: "2", NULL, 10), "w"),
				 JVMTI_THREAD_NORM_PRIORITY);
}

static void on_end(jvmtiEnv *jvmti, JNIEnv *env)
{
	(void)jvmti, (void)env;
	pthread_mutex_lock(&alive);
}

jint Agent_OnLoad(JavaVM *vm, char *options, void *reserved)
{
	static const jvmtiEvent events[] = { JVMTI_EVENT_VM_INIT, JVMTI_EVENT_VM_DEATH,
					     JVMTI_EVENT_CLASS_LOAD, JVMTI_EVENT_CLASS_PREPARE };
	jvmtiEventCallbacks callbacks = { .VMInit = on_start,
					  .VMDeath = on_end,
					  .ClassLoad = on_load,
					  .ClassPrepare = on_class };
	jvmtiCapabilities capabilities = { .can_get_line_numbers = 1 };
	jvmtiEnv *jvmti;

	(void)options, (void)reserved;
	get_trace = dlsym(RTLD_DEFAULT, "AsyncGetCallTrace");
	if (!get_trace || sem_init(&answered, 0, 0) ||
	    (*vm)->GetEnv(vm, (void **)&jvmti, JVMTI_VERSION_1_2))
		return JNI_ERR;
	(*jvmti)->AddCapabilities(jvmti, &capabilities);
	(*jvmti)->SetEventCallbacks(jvmti, &callbacks, sizeof(callbacks));
	for (size_t i = 0; i < sizeof(events) / sizeof(*events); i++)
		(*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, events[i], NULL);
	return JNI_OK;
}
