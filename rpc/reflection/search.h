/* Searching an embedded FileDescriptorProto where it lies, with no index and no memory. */
#ifndef HYDRA_REFLECTION_SEARCH_H
#define HYDRA_REFLECTION_SEARCH_H

#include <hydra/message.h>

#include "rpc/base/buffer.h"

/* `symbol` is the full name of a type, service or extension, or of a member of one. */
bool hy_file_defines(const hydra_proto_file *file, const char *symbol);

/* Appends the int32_t numbers of the file's extensions of `type`. False when out of memory. */
bool hy_file_list_extensions(const hydra_proto_file *file, const char *type, buffer *numbers);

#endif
