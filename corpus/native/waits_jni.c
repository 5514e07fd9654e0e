/* The native threads of corpus/java/Waits.java and Hangs.java. */
#include <dlfcn.h>
#include <jni.h>
#include <link.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

static JavaVM *vm;
static sem_t attached;
static pthread_t worker;
static atomic_bool stopping;

JNIEXPORT jint JNI_OnLoad(JavaVM *loader, void *reserved)
{
    (void)reserved;
    vm = loader;
    sem_init(&attached, 0, 0);
    return JNI_VERSION_1_6;
}

static void *attach_and_end(void *unused)
{
    void *env;
    (*vm)->AttachCurrentThread(vm, &env, &(JavaVMAttachArgs){JNI_VERSION_1_6, "careless", NULL});
    return unused;
}

static void *rest(void *unused)
{
    pthread_setname_np(pthread_self(), "heir");
    sem_post(&attached);
    for (;;)
        pause();
    return unused;
}

/* libc gives the first thread's stack to the second, which the JVM knows nothing of. */
JNIEXPORT void JNICALL Java_Waits_leaveAttached(JNIEnv *env, jclass class)
{
    (void)env, (void)class;
    pthread_t thread;
    pthread_create(&thread, NULL, attach_and_end, NULL);
    pthread_join(thread, NULL);
    pthread_create(&thread, NULL, rest, NULL);
    sem_wait(&attached);
}

static void *work(void *unused)
{
    void *env;
    (*vm)->AttachCurrentThreadAsDaemon(vm, &env,
                                       &(JavaVMAttachArgs){JNI_VERSION_1_6, "worker", NULL});
    sem_post(&attached);
    while (!stopping)
        usleep(10000);
    (*vm)->DetachCurrentThread(vm);
    return unused;
}

/* The JVM calls exit() with its lock on threads held, and the worker needs that to detach. */
static void join_worker(void)
{
    stopping = 1;
    pthread_join(worker, NULL);
    stopping = 0;
}

JNIEXPORT void JNICALL Java_Waits_joinAtExit(JNIEnv *env, jclass class)
{
    (void)env, (void)class;
    pthread_create(&worker, NULL, work, NULL);
    sem_wait(&attached);
    atexit(join_worker);
}

/* This takes the loader's lock, and makes system calls under it. */
JNIEXPORT void JNICALL Java_Waits_reloadForever(JNIEnv *env, jclass class)
{
    (void)env, (void)class;
    for (void *library; (library = dlopen("libresolv.so.2", RTLD_NOW));)
        dlclose(library);
}

static int rest_in_callback(struct dl_phdr_info *module, size_t size, void *unused)
{
    (void)module, (void)size, (void)unused;
    for (;;)
        pause();
    return 0;
}

/* The loader holds its lock on the list of modules while it calls back. */
JNIEXPORT void JNICALL Java_Waits_listModules(JNIEnv *env, jclass class)
{
    (void)env, (void)class;
    dl_iterate_phdr(rest_in_callback, NULL);
}

static void *lock_mutex(void *mutex)
{
    pthread_setname_np(pthread_self(), "pthread-child");
    pthread_mutex_lock(mutex);
    return NULL;
}

JNIEXPORT void JNICALL Java_Hangs_joinUnderMutex(JNIEnv *env, jclass class)
{
    (void)env, (void)class;
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_t child;
    pthread_mutex_lock(&mutex);
    pthread_create(&child, NULL, lock_mutex, &mutex);
    pthread_join(child, NULL);
    pthread_mutex_unlock(&mutex);
}

JNIEXPORT void JNICALL Java_Hangs_holdCritical(JNIEnv *env, jclass class, jbyteArray array)
{
    (void)class;
    (*env)->GetPrimitiveArrayCritical(env, array, NULL);
    for (;;)
        pause();
}
