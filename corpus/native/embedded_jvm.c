/* A C program that starts a JVM of its own and calls Borders.main.
 *
 * usage: embedded_jvm LIBJVM -Djava.class.path=... JNI_LIBRARY
 *        embedded_jvm LIBJVM -XX:+PrintFlagsFinal    (it rests while the JVM is still starting) */
#include <dlfcn.h>
#include <jni.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static jint JNICALL rest_in_hook(FILE *stream, const char *format, va_list arguments)
{
    (void)stream, (void)format, (void)arguments;
    puts("ready");
    fflush(stdout);
    return pause();
}

static void rest_in_handler(int signal)
{
    (void)signal;
    if (write(STDOUT_FILENO, "handling\n", 9) > 0)
        pause();
}

/* SIGUSR1 then rests on a stack of its own, which a secret follows. */
static void prepare_handler(void)
{
    static struct {
        char stack[1 << 16], secret[1 << 14];
    } memory;
    for (size_t i = 0; i < sizeof memory.secret; i++)
        memory.secret[i] = (char)("hEaP"[i % 4] ^ ' ');
    sigaltstack(&(stack_t){.ss_sp = memory.stack, .ss_size = sizeof memory.stack}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = rest_in_handler, .sa_flags = SA_ONSTACK},
              NULL);
}

static __attribute__((noinline)) int host_java(JNIEnv *env, const char *library)
{
    jclass class = (*env)->FindClass(env, "Borders");
    jobjectArray arguments = (*env)->NewObjectArray(
        env, 2, (*env)->FindClass(env, "java/lang/String"), (*env)->NewStringUTF(env, "rest"));
    (*env)->SetObjectArrayElement(env, arguments, 0, (*env)->NewStringUTF(env, library));
    (*env)->CallStaticVoidMethod(
        env, class, (*env)->GetStaticMethodID(env, class, "main", "([Ljava/lang/String;)V"),
        arguments);
    return (*env)->ExceptionCheck(env) + 1;
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    jint (*create)(JavaVM **, JNIEnv **, void *) =
        dlsym(dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL), "JNI_CreateJavaVM");
    JavaVMOption options[] = {{"-Xmx64m", NULL}, {argv[2], NULL}, {"vfprintf", rest_in_hook}};
    JavaVMInitArgs arguments = {JNI_VERSION_1_8, argc > 3 ? 2 : 3, options, JNI_FALSE};
    JavaVM *vm;
    JNIEnv *env;
    if (!create || create(&vm, &env, &arguments) != JNI_OK)
        return 1;
    prepare_handler();
    return host_java(env, argv[3]) + 1;
}
