/* Making a bare kernel into a system. The image's own init never runs. */
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <limits.h>
#include <linux/random.h>
#include <net/if.h>
#include <net/route.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <termios.h>
#include <time.h>
#include <unistd.h>

#include "node/guest/agent/agent.h"

#define NEW_ROOT "/hydra-root"
#define DIRECTORY_MODE 0755
#define MAX_OPEN_DIRECTORIES 16
#define MODULE_IS_COMPRESSED 4 /* MODULE_INIT_COMPRESSED_FILE, since Linux 5.17 */
#define COMMAND_LINE_SIZE 4096

/* A device has a minute to appear. */
#define LOOK_INTERVAL_US 10000
#define MAX_LOOKS 6000

/* QEMU's own network. */
#define OWN_ADDRESS 0x0a00020f
#define GATEWAY_ADDRESS 0x0a000202
#define NETWORK_MASK 0xffffff00
#define NAME_SERVER "10.0.2.3"

void give_up(const char *action, const char *object) {
    fprintf(stderr, AGENT_NAME ": cannot %s %s: %s\n", action, object, strerror(errno));
    tcdrain(STDERR_FILENO);
    reboot(RB_AUTOBOOT); /* which ends QEMU, and needs no ACPI */
    _exit(EXIT_FAILURE);
}

/* ---- Drivers ---- */

/* Any may be built in, or not be needed. Which needs which varies with the kernel. */
static const char *const modules[] = {
    "virtio_ring",
    "virtio",
    "virtio_pci_legacy_dev",
    "virtio_pci_modern_dev",
    "virtio_pci",
    "virtio_blk",
    "virtio_console",
    "failover",
    "net_failover",
    "virtio_net",
    "crc16",
    "crc32c_generic",
    "mbcache",
    "jbd2",
    "ext4",
    "libcrc32c",
    "xfs",
};

static char *module_files[COUNT_OF(modules)];

static int note_module(const char *file, const struct stat *facts, int type, struct FTW *place) {
    (void)facts;
    for (size_t i = 0; type == FTW_F && i < COUNT_OF(modules); i++) {
        const char *leaf = file + place->base;
        size_t length = strlen(modules[i]);
        if (!strncmp(leaf, modules[i], length) && !strncmp(leaf + length, ".ko", strlen(".ko"))) {
            module_files[i] = strdup(file);
        }
    }
    return 0;
}

static bool load_module(const char *name) {
    int file = open(name, O_RDONLY | O_CLOEXEC);
    if (file < 0) {
        return false;
    }
    bool is_plain = !strcmp(strrchr(name, '.'), ".ko");
    bool ok = syscall(SYS_finit_module, file, "", is_plain ? 0 : MODULE_IS_COMPRESSED) == 0;
    close(file);
    return ok;
}

static void load_modules(void) {
    nftw("/lib/modules", note_module, MAX_OPEN_DIRECTORIES, 0);
    for (bool has_loaded_one = true; has_loaded_one;) {
        has_loaded_one = false;
        for (size_t i = 0; i < COUNT_OF(modules); i++) {
            if (module_files[i] && load_module(module_files[i])) {
                free(module_files[i]);
                module_files[i] = NULL;
                has_loaded_one = true;
            }
        }
    }
}

/* ---- File systems ---- */

static void mount_special(const char *type, const char *place) {
    mkdir(place, DIRECTORY_MODE);
    mount(type, place, type, 0, NULL);
}

static void mount_kernel_files(void) {
    mount_special("devtmpfs", "/dev");
    mount_special("proc", "/proc");
    mount_special("sysfs", "/sys");
}

static void read_line(const char *name, char *line, size_t size) {
    FILE *file = fopen(name, "re");
    if (!file || !fgets(line, (int)size, file)) {
        line[0] = '\0';
    }
    line[strcspn(line, "\n")] = '\0';
    if (file) {
        fclose(file);
    }
}

static const char *find_root_device(void) {
    static char line[COMMAND_LINE_SIZE];
    read_line("/proc/cmdline", line, sizeof line);
    const char *device = "/dev/vda";
    for (char *rest = line, *word; (word = strsep(&rest, " "));) {
        device = strncmp(word, "root=", strlen("root=")) ? device : word + strlen("root=");
    }
    return device;
}

static void mount_root(void) {
    /* Zeroing its spare inodes would only swell the overlay. */
    static const char *const types[][2] = {{"ext4", "noinit_itable"}, {"xfs", ""}};
    const char *device = find_root_device();
    for (int looks = 0; access(device, F_OK) != 0; looks++) {
        require(looks < MAX_LOOKS, "find",
                "its root disk (is virtio_blk in the image, and root= right?)");
        usleep(LOOK_INTERVAL_US);
    }
    mkdir(NEW_ROOT, DIRECTORY_MODE);
    bool is_mounted = false;
    for (size_t i = 0; !is_mounted && i < COUNT_OF(types); i++) {
        is_mounted = mount(device, NEW_ROOT, types[i][0], MS_NOATIME | MS_SILENT, types[i][1]) == 0;
    }
    errno = is_mounted ? 0 : EMEDIUMTYPE;
    require(is_mounted, "mount an ext4 or XFS root from", device);
    require(chdir(NEW_ROOT) == 0 && mount(".", "/", NULL, MS_MOVE, NULL) == 0 && chroot(".") == 0,
            "enter", device);
}

static void furnish_root(void) {
    static const char *const links[][2] = {{"/proc/self/fd", "/dev/fd"},
                                           {"/proc/self/fd/0", "/dev/stdin"},
                                           {"/proc/self/fd/1", "/dev/stdout"},
                                           {"/proc/self/fd/2", "/dev/stderr"}};
    mount_kernel_files();
    mount_special("devpts", "/dev/pts");
    mount_special("tmpfs", "/dev/shm");
    mount_special("tmpfs", "/run");
    for (size_t i = 0; i < COUNT_OF(links); i++) {
        require(symlink(links[i][0], links[i][1]) == 0 || errno == EEXIST, "create", links[i][1]);
    }
    static const char *const directories[] = {"/tmp", "/root", GUEST_HOME, GUEST_TASK, GUEST_KEEP};
    for (size_t i = 0; i < COUNT_OF(directories); i++) {
        require(mkdir(directories[i], DIRECTORY_MODE) == 0 || errno == EEXIST, "create",
                directories[i]);
    }
}

/* ---- The network ---- */

static void set_address(struct sockaddr *place, uint32_t address) {
    struct sockaddr_in whole = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(address)};
    memcpy(place, &whole, sizeof whole);
}

static bool set_up_card(int control) {
    struct ifreq address = {.ifr_name = "eth0"};
    struct ifreq mask = {.ifr_name = "eth0"};
    struct rtentry route = {.rt_flags = RTF_UP | RTF_GATEWAY};
    set_address(&address.ifr_addr, OWN_ADDRESS);
    set_address(&mask.ifr_netmask, NETWORK_MASK);
    set_address(&route.rt_dst, INADDR_ANY);
    set_address(&route.rt_genmask, INADDR_ANY);
    set_address(&route.rt_gateway, GATEWAY_ADDRESS);
    return ioctl(control, SIOCSIFADDR, &address) == 0 &&
           ioctl(control, SIOCSIFNETMASK, &mask) == 0 &&
           ioctl(control, SIOCSIFFLAGS, &(struct ifreq){.ifr_name = "eth0", .ifr_flags = IFF_UP}) ==
               0 &&
           ioctl(control, SIOCADDRT, &route) == 0;
}

static void start_network(void) {
    int control = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    ioctl(control, SIOCSIFFLAGS, &(struct ifreq){.ifr_name = "lo", .ifr_flags = IFF_UP});
    if (set_up_card(control)) {
        unlink("/etc/resolv.conf");
        FILE *file = fopen("/etc/resolv.conf", "we");
        if (file) {
            fputs("nameserver " NAME_SERVER "\n", file);
            fclose(file);
        }
    }
    close(control);
    require(sethostname("guest", strlen("guest")) == 0, "set", "the host name");
}

/* ---- The port ---- */

static int try_port(void) {
    glob_t found = {0};
    glob("/sys/class/virtio-ports/*/name", 0, NULL, &found);
    int port = -1;
    for (size_t i = 0; port < 0 && i < found.gl_pathc; i++) {
        char text[PATH_MAX];
        read_line(found.gl_pathv[i], text, sizeof text);
        if (!strcmp(text, WIRE_PORT_NAME)) {
            *strrchr(found.gl_pathv[i], '/') = '\0';
            snprintf(text, sizeof text, "/dev%s", strrchr(found.gl_pathv[i], '/'));
            port = open(text, O_RDWR | O_NONBLOCK | O_CLOEXEC);
        }
    }
    globfree(&found);
    return port;
}

int boot(void) {
    umask(S_IWGRP | S_IWOTH);
    mount_kernel_files();
    load_modules();
    mount_root();
    furnish_root();
    start_network();
    int port;
    for (int looks = 0; (port = try_port()) < 0; looks++) {
        errno = ENODEV;
        require(looks < MAX_LOOKS, "find", "its serial port (is virtio_console in the image?)");
        usleep(LOOK_INTERVAL_US);
    }
    return port;
}

void boot_sync(const guest_sync *sync) {
    clock_settime(CLOCK_REALTIME, &(struct timespec){sync->seconds, sync->nanoseconds});
    struct {
        int entropy_bits;
        int size_bytes;
        uint8_t seed[SYNC_SEED_BYTES];
    } entropy = {SYNC_SEED_BYTES * CHAR_BIT, SYNC_SEED_BYTES, {0}};
    memcpy(entropy.seed, sync->seed, sizeof entropy.seed);
    int pool = open("/dev/urandom", O_WRONLY | O_CLOEXEC);
    if (pool >= 0) {
        ioctl(pool, RNDADDENTROPY, &entropy);
        close(pool);
    }
}
