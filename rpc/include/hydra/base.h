/* What every Hydra header needs: the version, limits' special values and compiler hints. */
#ifndef HYDRA_BASE_H
#define HYDRA_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define HYDRA_VERSION "0.1.0"

/* In an options struct zero means the default. These turn a limit or a timer off. */
#define HYDRA_UNLIMITED (-1)
#define HYDRA_OFF (-1)

#define HYDRA_API __attribute__((visibility("default")))
#define HYDRA_MUST_USE __attribute__((warn_unused_result))
#define HYDRA_PRINTF(format_index, first_argument)                                                 \
    __attribute__((format(printf, format_index, first_argument)))

#ifdef __cplusplus
#define HYDRA_BEGIN_DECLARATIONS extern "C" {
#define HYDRA_END_DECLARATIONS }
#else
#define HYDRA_BEGIN_DECLARATIONS
#define HYDRA_END_DECLARATIONS
#endif

#endif
