/* The synchronized native methods of corpus/java/Resting.java. Each returns unless told to stay. */
#include <jni.h>
#include <unistd.h>

JNIEXPORT void JNICALL Java_Resting_00024Natives_holdThis(JNIEnv *env, jobject self, jobject other,
                                                          jint stay)
{
    (void)env, (void)self, (void)other;
    if (stay)
        for (;;)
            pause();
}

JNIEXPORT void JNICALL Java_Resting_00024Natives_holdClass(JNIEnv *env, jclass class, jint stay)
{
    Java_Resting_00024Natives_holdThis(env, class, NULL, stay);
}
