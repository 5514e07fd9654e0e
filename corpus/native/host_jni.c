/* For Host.java: calls the main function of a shared library. */
#include <dlfcn.h>
#include <jni.h>

enum { MAX_ARGUMENTS = 16, NOT_FOUND = 127 };

JNIEXPORT jint JNICALL Java_Host_run(JNIEnv *env, jclass class, jobjectArray command)
{
    (void)class;
    const char *arguments[MAX_ARGUMENTS + 1] = {0};
    int count = 0;
    for (; count < (*env)->GetArrayLength(env, command) && count < MAX_ARGUMENTS; count++)
        arguments[count] = (*env)->GetStringUTFChars(
            env, (*env)->GetObjectArrayElement(env, command, count), NULL);
    void *program = dlopen(arguments[0], RTLD_NOW);
    int (*entry)(int, const char **) = program ? dlsym(program, "main") : NULL;
    return entry ? entry(count, arguments) : NOT_FOUND;
}
