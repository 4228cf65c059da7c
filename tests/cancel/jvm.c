/* A real Java virtual machine, which refuses a thread that is not on its own stack. */
#include "go.h"

#include <jni.h>

static JavaVM *vm;

static void create_vm(void *unused) {
    (void)unused;
    JavaVMOption options[] = {
        {"-Xmx32m", NULL}, {"-XX:+UseSerialGC", NULL}, {"-XX:-UsePerfData", NULL}};
    JavaVMInitArgs arguments = {JNI_VERSION_1_8, COUNT_OF(options), options, JNI_FALSE};
    void *env;
    CHECK_EQ(JNI_CreateJavaVM(&vm, &env, &arguments), JNI_OK);
    CHECK_EQ((*vm)->DetachCurrentThread(vm), JNI_OK);
}

static JNIEnv *attach(void) {
    void *env;
    CHECK_EQ((*vm)->AttachCurrentThread(vm, &env, NULL), JNI_OK);
    return env;
}

static void call_static(JNIEnv *env, const char *class_name, const char *name) {
    jclass class = (*env)->FindClass(env, class_name);
    (*env)->CallStaticVoidMethod(env, class, (*env)->GetStaticMethodID(env, class, name, "()V"));
}

/* The hash of a list that holds itself recurses until the machine's guard pages stop it. */
static void overflow_the_stack(JNIEnv *env) {
    jclass class = (*env)->FindClass(env, "java/util/ArrayList");
    jobject list = (*env)->NewObject(env, class, (*env)->GetMethodID(env, class, "<init>", "()V"));
    jmethodID add = (*env)->GetMethodID(env, class, "add", "(Ljava/lang/Object;)Z");
    (*env)->CallBooleanMethod(env, list, add, list);
    (*env)->CallIntMethod(env, list, (*env)->GetMethodID(env, class, "hashCode", "()I"));
    jthrowable thrown = (*env)->ExceptionOccurred(env);
    (*env)->ExceptionClear(env);
    jclass expected = (*env)->FindClass(env, "java/lang/StackOverflowError");
    CHECK(thrown && (*env)->IsInstanceOf(env, thrown, expected));
}

static void use_java(void *results) {
    JNIEnv *env = attach();
    jclass class = (*env)->FindClass(env, "java/lang/Integer");
    jmethodID parse = (*env)->GetStaticMethodID(env, class, "parseInt", "(Ljava/lang/String;)I");
    jint number = (*env)->CallStaticIntMethod(env, class, parse, (*env)->NewStringUTF(env, "42"));
    overflow_the_stack(env);
    call_static(env, "java/lang/System", "gc");
    CHECK(!(*env)->ExceptionCheck(env));
    CHECK_EQ((*vm)->DetachCurrentThread(vm), JNI_OK);
    send_int(results, number);
}

static void visit_java(void *results) {
    CHECK_EQ(gort_call_on_thread_stack(use_java, results), 0);
}

static void collect_garbage(void *env) {
    JNIEnv *now = attach();
    CHECK(!*(JNIEnv **)env || *(JNIEnv **)env == now);
    *(JNIEnv **)env = now;
    call_static(now, "java/lang/System", "gc");
}

static void detach(void *unused) {
    (void)unused;
    CHECK_EQ((*vm)->DetachCurrentThread(vm), JNI_OK);
}

static void stay_attached(void *unused) {
    JNIEnv *env = NULL;
    gort_lock_thread();
    for (int i = 0; i < 3; i++) {
        CHECK_EQ(gort_call_on_thread_stack(collect_garbage, (void *)&env), 0);
        CHECK_EQ(gort_sleep(BRIEFLY), 0);
    }
    CHECK_EQ(gort_call_on_thread_stack(detach, unused), 0);
    gort_unlock_thread();
}

TEST(goroutines_create_a_machine_and_attach_to_it) {
    enum { VISITORS = 6 };
    CHECK_EQ(gort_call_on_thread_stack(create_vm, NULL), 0);
    gort_chan *results = int_chan(0);
    gort_waitgroup wg = {0};
    spawn_many(&wg, VISITORS, visit_java, results);
    spawn_many(&wg, 2, stay_attached, NULL);
    for (int i = 0; i < VISITORS; i++) {
        CHECK_EQ(recv_int(results), 42);
    }
    gort_waitgroup_wait(&wg);
}
