/* The pthread mutexes of corpus/java/Locks.java. */
#include <jni.h>
#include <pthread.h>

static pthread_mutex_t mutexes[64] = {PTHREAD_MUTEX_INITIALIZER};

JNIEXPORT void JNICALL Java_Locks_lockMutex(JNIEnv *env, jclass class, jint index)
{
    (void)class;
    /* The check keeps this frame on the stack. */
    if (pthread_mutex_lock(&mutexes[index]) != 0)
        (*env)->FatalError(env, "cannot lock");
}

JNIEXPORT void JNICALL Java_Locks_unlockMutex(JNIEnv *env, jclass class, jint index)
{
    (void)env, (void)class;
    pthread_mutex_unlock(&mutexes[index]);
}

/* glibc sets the lock word to 2 before a waiter sleeps. */
JNIEXPORT jboolean JNICALL Java_Locks_isWanted(JNIEnv *env, jclass class, jint index)
{
    (void)env, (void)class;
    return __atomic_load_n(&mutexes[index].__data.__lock, __ATOMIC_RELAXED) == 2;
}
