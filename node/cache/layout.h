/*
 * The cache on disk, which is all that is remembered of what is not in use. An item's time says
 * when it was last wanted.
 *
 *   cache/OWNER-DIGEST             an archive
 *   cache/OWNER-DIGEST.part        one that is being fetched
 *   cache/OWNER-DIGEST.unit/files  $HYDRA_UNIT
 *   cache/OWNER-DIGEST.unit/built  made once the build is whole and on disk
 *   cache/OWNER-DIGEST.image/      an image, laid out as a unit is
 *   cache/trash/                   what has been evicted, until a helper removes it
 *   keep/OWNER                     $HYDRA_KEEP
 *
 * What is built in a sandbox has other paths in it, and must never run outside one, even if its
 * owner has become an administrator. So there a unit's name and $HYDRA_KEEP's end in ".sandboxed".
 */
#ifndef HYDRA_NODE_CACHE_LAYOUT_H
#define HYDRA_NODE_CACHE_LAYOUT_H

#define CACHE_DIRECTORY "cache"
#define KEEP_DIRECTORY "keep"
#define TRASH_DIRECTORY "trash"
#define DRAFT_SUFFIX ".part"
#define UNIT_SUFFIX ".unit"
#define IMAGE_SUFFIX ".image"
#define SANDBOXED_SUFFIX ".sandboxed"
#define UNIT_FILES "files"
#define UNIT_MARK "built"

#define ITEM_NAME_SIZE 120

#endif
