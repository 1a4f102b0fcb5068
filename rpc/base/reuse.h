/* Reusing memory spares calls the heap, but would hide a use after free from the sanitizer. */
#ifndef HYDRA_BASE_REUSE_H
#define HYDRA_BASE_REUSE_H

#ifdef __SANITIZE_ADDRESS__
#define REUSES_MEMORY 0
#else
#define REUSES_MEMORY 1
#endif

#endif
