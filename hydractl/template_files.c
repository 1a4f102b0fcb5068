/* The files of hydractl/templates, which are built into the program. */
#include "hydractl/template_files.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cluster/files.h"

#define SCRIPT_SUFFIX ".sh"

const template_file template_files[] = {
#include "hydractl/templates/files.inc"
    {0},
};

bool template_file_write(const template_file *file, const char *directory, hydra_status *status) {
    path name;
    if (!hy_path_format(&name, status, "%s/%s", directory, file->name)) {
        return false;
    }
    mode_t mode = strstr(file->name, SCRIPT_SUFFIX) ? ACCESSPERMS : DEFFILEMODE;
    int fd = open(name.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0) {
        return hy_file_error(status, "create", name.text);
    }
    bool ok = hy_write_all(fd, file->data, file->size_bytes);
    return (close(fd) == 0 && ok) || hy_file_error(status, "write", name.text);
}
