/*
 * The preloaded libraries are linked against this, which is never run. Otherwise they would demand
 * glibc 2.34, which moved these functions from libdl to libc, and no rank would start on an older.
 */

void dladdr(void) {
}
void dlclose(void) {
}
void dlopen(void) {
}
void dlsym(void) {
}
