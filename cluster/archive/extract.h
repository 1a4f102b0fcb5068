/* Writing an archive's entries beneath a directory, and nowhere else. */
#ifndef HYDRA_CLUSTER_ARCHIVE_EXTRACT_H
#define HYDRA_CLUSTER_ARCHIVE_EXTRACT_H

#include <hydra/status.h>

struct archive;

/* Reports why libarchive could not read, as HYDRA_DATA_LOSS. */
bool hy_archive_damaged(struct archive *reader, hydra_status *status);

/* The directory exists. All files get the same time, so that `make` sees none as newer. */
bool hy_extract(struct archive *reader, const char *directory, hydra_status *status);

#endif
