/* The native methods of Footprint.java. */
#include <alloca.h>
#include <jni.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* The compiler would drop a block that nobody reads. */
static void fill(void *block, jint size)
{
    memset(block, 0x55, (size_t)size);
    __asm__ volatile("" : : "r"(block) : "memory");
}

JNIEXPORT void JNICALL Java_Footprint_allocate(JNIEnv *env, jclass class, jint count, jint size,
                                               jint keep)
{
    (void)env, (void)class;
    void *last = NULL;
    for (jint i = 0; i < count; i++) {
        void **block = malloc((size_t)size);
        fill(block, size);
        *block = last;
        last = block;
    }
    /* The newest block stays, so that malloc cannot give the freed ones back. */
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the leak is the point.
    for (jint i = 0; last; i++) {
        void *block = last;
        last = *(void **)block;
        if (i % keep)
            free(block);
    }
}

JNIEXPORT void JNICALL Java_Footprint_map(JNIEnv *env, jclass class, jint size)
{
    (void)env, (void)class;
    fill(mmap(NULL, (size_t)size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
         size);
}

JNIEXPORT void JNICALL Java_Footprint_touchStack(JNIEnv *env, jclass class, jint size)
{
    (void)env, (void)class;
    fill(alloca((size_t)size), size);
}
