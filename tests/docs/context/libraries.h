/* Enough of libcurl and of JNI for the fragments, so that they compile where those are missing. */
#if __has_include(<gort-curl.h>)
#include <gort-curl.h>
#else
typedef void CURL;
enum { CURLE_OK, CURLE_OUT_OF_MEMORY, CURLOPT_URL, CURLOPT_WRITEDATA };
CURL *curl_easy_init(void);
int curl_easy_setopt(CURL *easy, int option, ...);
void curl_easy_cleanup(CURL *easy);
int gort_curl_perform(CURL *easy, gort_time deadline);
const char *gort_curl_strerror(int result);
#endif

enum { JNI_OK };
typedef struct jni_env *JNIEnv;
typedef const struct jni_invoke *JavaVM;
struct jni_invoke {
    int (*AttachCurrentThread)(JavaVM *vm, void **env, void *arguments);
    int (*DetachCurrentThread)(JavaVM *vm);
};
extern JavaVM *vm;
void run_in_java(JNIEnv *env, struct job *job);
