/* For Leaking.java: a global reference that is never deleted. */
#include <jni.h>

JNIEXPORT void JNICALL Java_Leaking_pin(JNIEnv *env, jclass class, jobject object)
{
    (void)class;
    (*env)->NewGlobalRef(env, object);
}
